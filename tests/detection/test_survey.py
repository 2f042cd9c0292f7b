"""What is detected for each kind of project."""

import json

import pytest

from depute import config, detection
from depute.errors import UsageError

PYTEST = {"tests/test_a.py": "def test_a(): ...\n"}
UNITTEST = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): ...\n"
RUN_PYTEST = "python3 -m pytest -q --junitxml=depute-junit.xml"
PIP = "python3 -m venv .venv && .venv/bin/python -m pip install -q"
ACTIVE = ". .venv/bin/activate &&"
PACKAGE = '[build-system]\n[project]\nname = "a"\n'


PRE_COMMIT = f"repos:\n- repo: x\n  rev: {'a' * 40}  # frozen: v0.4.1\n  hooks: [{{id: ruff, args: [--fix]}}]\n"
TOX = """\
[testenv]
deps =
    pytest-mock
    py27: mock
commands = pytest --cov shop -m "not network" {posargs:tests}
[testenv:lint]
deps = flake8==5.0.4
commands = flake8 shop
"""
NOX = '@nox.session\ndef tests(s):\n    s.install("-r", "req/ci.txt")\n    s.run("pytest", "tests/")\n'


def workflow(script):
    return {".github/workflows/ci.yml": json.dumps({"jobs": {"test": {"steps": [{"run": script}]}}})}


def package_json(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


def surveyed(project, files):
    project.commit(files)
    return detection.survey(project.root)


def commands(survey):
    return {name: check.run for name, check in survey.checks.items()}


PROJECTS = {
    "bare unittest": ({"test_a.py": UNITTEST}, None, {"test": "python3 -m unittest"}),
    "unittest in a folder": (
        {"tests/test_a.py": UNITTEST, "src/a.py": ""},
        None,
        {"test": "PYTHONPATH=src python3 -m unittest discover -s tests"},
    ),
    "bare pytest": (PYTEST, None, {"test": RUN_PYTEST}),
    "requirements": (
        PYTEST | {"requirements.txt": "six\n", "requirements-dev.txt": "six\npytest>=8\n", "requirements-gpu.txt": ""},
        f"{PIP} -r requirements-dev.txt -r requirements.txt",
        {"test": f"{ACTIVE} {RUN_PYTEST}"},
    ),
    "pip with linters": (
        PYTEST
        | {"pyproject.toml": f'{PACKAGE}optional-dependencies = {{ qa = ["pytest"], gpu = ["torch"] }}\n[tool.ruff]'}
        | {"mypy.ini": "[mypy]\nfiles = src\n"},
        f"{PIP} -e '.[qa]' ruff mypy",
        {"lint": f"{ACTIVE} ruff check --no-fix", "types": f"{ACTIVE} mypy", "test": f"{ACTIVE} {RUN_PYTEST}"},
    ),
    "django": (
        {"manage.py": "", "app/tests.py": UNITTEST, "requirements.txt": "django"},
        f"{PIP} -r requirements.txt",
        {"test": f"{ACTIVE} python3 manage.py test"},
    ),
    "uv": (
        PYTEST | {"uv.lock": "", "pyproject.toml": f'{PACKAGE}[dependency-groups]\nqa = ["pytest"]\ndocs = []'},
        "uv sync --locked --group=qa",
        {"test": f"uv run --no-sync {RUN_PYTEST}"},
    ),
    "poetry": (
        PYTEST | {"pyproject.toml": '[tool.poetry.group.qa]\noptional = true\ndependencies.pytest = "*"'},
        "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=1 POETRY_VIRTUALENVS_IN_PROJECT=1 "
        "poetry install --no-interaction --with=qa",
        {"test": f"{ACTIVE} {RUN_PYTEST}"},
    ),
    "npm": (
        package_json(test="jest", lint="eslint .") | {"package-lock.json": ""},
        "npm ci --no-audit --no-fund",
        {"lint": "npm run lint", "test": "npm test"},
    ),
    "pnpm": (
        package_json(test="vitest") | {"pnpm-lock.yaml": ""},
        "pnpm install --frozen-lockfile",
        {"test": "CI=true pnpm run test --reporter=default --reporter=junit --outputFile.junit=depute-junit.xml"},
    ),
    "modern yarn": (
        package_json(test="vitest run && tsc") | {"yarn.lock": "__metadata:\n"},
        "yarn install --immutable",
        {"test": "yarn test"},
    ),
    "npm's placeholder": (package_json(test='echo "Error: no test specified" && exit 1'), None, {}),
    "rust": (
        {"Cargo.toml": "[workspace.lints.clippy]", "Cargo.lock": "", "member/Cargo.toml": ""},
        "cargo fetch --locked && mkdir -p target",
        {
            "lint": "cargo clippy --workspace --locked --target-dir target",
            "test": "cargo test --workspace --locked --target-dir target",
        },
    ),
    "go before make": ({"go.mod": "", "Makefile": "test:\n"}, "go mod download", {"test": "go test ./..."}),
    "make": ({"Makefile": "lint := x\ninstall deps:\ncheck: all\n"}, "make deps", {"test": "make check"}),
    "two languages": (
        {"go.mod": "", "test_a.py": UNITTEST},
        "go mod download",
        {"python-test": "python3 -m unittest", "go-test": "go test ./..."},
    ),
    "a linter that pre-commit pins": (
        PYTEST | {"pyproject.toml": f"{PACKAGE}[tool.ruff]\n[tool.mypy]", ".pre-commit-config.yaml": PRE_COMMIT},
        f"{PIP} -e . ruff==0.4.1 pytest",
        {"lint": f"{ACTIVE} ruff check --no-fix --extend-exclude='*.toml'", "test": f"{ACTIVE} {RUN_PYTEST}"},
    ),
    "tox": (
        PYTEST | {"tox.ini": TOX, "setup.py": "", ".flake8": "", "shop/a.py": ""},
        f"{PIP} -e . flake8==5.0.4 pytest-mock pytest",
        {
            "lint": f"{ACTIVE} flake8 --extend-exclude=.venv shop",
            "test": f"{ACTIVE} {RUN_PYTEST} -m 'not network' tests",
        },
    ),
    "nox, and a linter that nothing runs": (
        PYTEST | {"noxfile.py": NOX, "ruff.toml": "", "req/ci.txt": "pytest"},
        f"{PIP} -r req/ci.txt",
        {"test": f"{ACTIVE} {RUN_PYTEST} tests/"},
    ),
    "hatch": (
        PYTEST | {"pyproject.toml": f'{PACKAGE}[tool.hatch.envs.hatch-test]\nextra-dependencies = ["six"]'},
        f"{PIP} -e . six pytest",
        {"test": f"{ACTIVE} {RUN_PYTEST}"},
    ),
    "pdm": (
        PYTEST | {"pdm.lock": "", "pyproject.toml": f'{PACKAGE}[tool.pdm.dev-dependencies]\nqa = ["pytest"]'},
        'python3 -m venv .venv && env VIRTUAL_ENV="$PWD/.venv" PDM_IGNORE_SAVED_PYTHON=1 PDM_CHECK_UPDATE=false '
        "pdm sync --group=qa",
        {"test": f"{ACTIVE} {RUN_PYTEST}"},
    ),
    "scripts that watch and rewrite": (
        package_json(test="npm run style && jest --watchAll", style="prettier --write .", lint="npm run style"),
        "npm install --no-package-lock --no-audit --no-fund",
        {"test": 'PATH="$PWD/node_modules/.bin:$PATH" CI=true jest'},
    ),
    "a script for CI beside one that watches": (
        package_json(test="mocha -w", **{"test:ci": "jest"}) | {"package-lock.json": ""},
        "npm ci --no-audit --no-fund",
        {"test": "npm run test:ci"},
    ),
    "make that needs a terminal": ({"Makefile": "test: unit\nunit:\n\tdocker run -it x\n"}, None, {}),
    "maven": (
        {"pom.xml": "", "build.gradle": "", "mvnw": ""},
        None,
        {"test": "sh mvnw --batch-mode --no-transfer-progress test"},
    ),
    "gradle, by CI's choice": (
        {"pom.xml": "", "build.gradle.kts": ""} | workflow("gradle check"),
        None,
        {"test": "gradle --no-daemon --no-build-cache --console=plain --continue test"},
    ),
    "cmake before make": (
        {
            "CMakeLists.txt": "option(A_BUILD_TESTS x OFF)\noption(A_FUZZ_TESTS x)\nenable_testing()",
            "Makefile": "test:",
        },
        None,
        {
            "test": "cmake -S . -B .depute-build -DA_BUILD_TESTS=ON && cmake --build .depute-build --parallel 4 && "
            "ctest --test-dir .depute-build --output-on-failure --no-tests=error --output-junit ../depute-junit.xml"
        },
    ),
    "ruby": (
        {"Gemfile": "gem 'rubocop'", "Rakefile": "", ".rubocop.yml": ""} | workflow("bundle exec rake"),
        "bundle config set --local path vendor/bundle && bundle install",
        {"test": "bundle exec rake"},
    ),
    "php": (
        {"composer.json": '{"require-dev": {"phpunit/phpunit": "^9"}}', "Makefile": "test:"},
        "composer install --no-interaction --no-progress",
        {"test": "vendor/bin/phpunit --log-junit depute-junit.xml"},
    ),
    "dotnet": ({"A.sln": "", "A.Docs.sln": "", "test/A/B.cs": ""}, None, {"test": "dotnet test ./A.sln"}),
    "only CI knows": (
        {"ci/test.sh": ""} | workflow("shellcheck ci/test.sh\n./ci/test.sh all 2>&1 | tee log"),
        None,
        {"test": "./ci/test.sh all"},
    ),
    "several suites in CI": (
        {"tests/a/test_a.py": "", "tests/b/test_b.py": ""} | workflow("pytest tests/b -x\npytest tests/a | tee log"),
        None,
        {"test": f"{RUN_PYTEST} tests/b tests/a"},
    ),
    "a suite that CI leaves out": (
        {"tests/a/test_a.py": ""} | workflow("pytest --ignore-glob tests/a -k 'not slow'"),
        None,
        {"test": f"{RUN_PYTEST} --ignore-glob=tests/a -k 'not slow'"},
    ),
    "a script that calls one that watches by default": (
        package_json(test="npm run app", app="ng test", lint="vue-cli-service lint") | {"package-lock.json": ""},
        "npm ci --no-audit --no-fund",
        {"test": "npm run app -- --watch=false"},
    ),
    "make that rewrites": (
        {"Makefile": "test:\n\t$(MAKE) fmt\nfmt:\n\tblack .\ncheck:\n\tdocker build -t a .\n"},
        None,
        {"test": "make check"},
    ),
    "nothing": ({"README.md": "", "examples/a/go.mod": "", "vendor/b/test_b.py": UNITTEST}, None, {}),
}


@pytest.mark.parametrize(("files", "setup", "checks"), PROJECTS.values(), ids=PROJECTS)
def test_project_gets_its_setup_and_only_the_checks_that_it_has(project, files, setup, checks):
    survey = surveyed(project, files)

    assert (survey.setup, commands(survey)) == (setup, checks)


def test_parts_of_a_monorepo_run_in_their_folders_with_their_ignored_files(project):
    files = {"api/requirements.txt": "pytest", "api/tests/test_a.py": "", "my web/go.mod": "", ".gitignore": ".env*\n"}
    project.write({"api/.env": "", ".env.production": "", "my web/.env.test": ""})

    survey = surveyed(project, files)

    assert survey.setup == f"(cd ./api && {PIP} -r requirements.txt) && (cd './my web' && go mod download)"
    assert commands(survey)["my-web-test"] == "cd './my web' && go test ./..."
    assert survey.checks["api-test"].junit == "api/depute-junit.xml"
    assert survey.copied == ["api/.env", "my web/.env.test"]


def test_lock_file_that_is_not_committed_is_not_relied_on(project):
    project.commit(package_json(test="jest"))
    project.write({"package-lock.json": ""})

    assert detection.survey(project.root).setup.startswith("npm install")


@pytest.mark.parametrize("name", ["package.json", "pyproject.toml"])
def test_broken_manifest_is_named(project, name):
    with pytest.raises(UsageError, match=f"{name}.*Mend it"):
        surveyed(project, {name: "{"})


def test_settings_keep_what_they_set(project):
    project.write({".env": ""})
    project.commit({"go.mod": "", ".gitignore": ".env\n"})
    with_checks, with_copy = config.parse('checks.own = "true"'), config.parse("workspace.copy = []")

    completed = detection.survey(project.root).added_to(with_copy)

    assert detection.complete(with_checks, project.root) == with_checks
    assert (list(completed.checks), completed.workspace.setup) == (["test"], "go mod download")
    assert completed.workspace.copied == []
