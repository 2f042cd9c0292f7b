"""The pipeline on projects with real dependencies, from nothing but `depute init`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from depute.testing import turns

from support.project import BRANCH, Outcome
from support.roles import BUILT, bash, builders, task, team, write

pytestmark = pytest.mark.install

INDEX_VARIABLES = ("PIP_INDEX_URL", "PIP_CERT", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "HTTPS_PROXY", "https_proxy")

PYPROJECT = """\
[build-system]
requires = ["setuptools>=64"]
build-backend = "setuptools.build_meta"

[project]
name = "shop"
version = "1.0"
dependencies = ["six"]
optional-dependencies = { test = ["pytest"] }
"""
PYTHON = {
    ".gitignore": ".env\n",
    "pyproject.toml": PYPROJECT,
    "src/shop/__init__.py": "import six\n\nNAME = six.ensure_str(b'shop')\n",
    "tests/test_shop.py": "import os\n\nimport shop\n\n\ndef test_it():\n    os.stat('.env')\n",
}

SHOP_TEST = "import shop\n\n\ndef test_it():\n    assert shop.NAME == 'shop'\n"

PACKAGE = {"name": "shop", "type": "module", "scripts": {"test": "node --test"}, "dependencies": {"ms": "^2.1.3"}}


def node_test(module, assertion):
    return (
        f'import assert from "node:assert";\nimport test from "node:test";\nimport * as it from "../src/{module}.js";\n'
        f'test("{module}", () => assert({assertion}));\n'
    )


NODE = {
    ".gitignore": "node_modules\n",
    "package.json": json.dumps(PACKAGE),
    "src/delay.js": 'import ms from "ms";\nexport const delay = ms("1s");\n',
    "test/delay.test.js": node_test("delay", "it.delay === 1000"),
}


def asked(command, env):
    return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()


@pytest.fixture(autouse=True)
def package_index(project, installer_env):
    """Of the outer environment, only what says where the packages are."""
    del project.env["SSL_CERT_DIR"]
    project.env |= {name: installer_env[name] for name in INDEX_VARIABLES if name in installer_env}
    if index := asked([sys.executable, "-m", "pip", "config", "get", "global.index-url"], installer_env):
        project.env.setdefault("PIP_INDEX_URL", index)


def patiently(project, *args):
    """Installing takes as long as the index does."""
    process = project.start(*args, "--json")
    outcome = Outcome(process.wait(timeout=1200), process.stdout, process.stderr)
    assert outcome.code == 0, outcome
    return outcome


def work_from_init(project, script):
    """Besides what `init` writes, the settings only name the scripted model and insist on the sandbox."""
    project.depute("init")
    project.model.script = script
    project.configure(f'sandbox = "required"\n{(project.root / "depute.toml").read_text()}')
    proved = {(each["name"], each["state"]) for each in patiently(project, "doctor").json["diagnoses"]}
    assert {("setup", "ok"), ("check", "ok"), ("breakage", "ok")} <= proved
    return patiently(project, "work", "Add the parts.", "--auto")


def test_python_project_gains_a_dependency(project):
    slug = write("src/shop/slug.py", "import inflection\n\nSLUG = inflection.parameterize('A B')\n")
    slug_test = write(
        "tests/test_slug.py", "from shop.slug import SLUG\n\n\ndef test_it():\n    assert SLUG == 'a-b'\n"
    )
    declared = write("pyproject.toml", PYPROJECT.replace('["six"]', '["six", "inflection"]'))

    def forgets_to_declare_at_first(request):
        undeclared = [slug, slug_test, bash(".venv/bin/pip install -q inflection")]
        return turns(undeclared if request.attempt == 1 else declared, BUILT)(request)

    url_test = write("tests/test_url.py", "import shop.url\n\n\ndef test_it():\n    assert shop.url.URL == '/a-b'\n")
    url = turns([write("src/shop/url.py", "from shop.slug import SLUG\n\nURL = '/' + SLUG\n"), url_test], BUILT)
    tasks = task(1, files=["pyproject.toml"], verify=[]), task(2, [1], verify=[])
    project.commit(PYTHON | {".env": ""})

    done = work_from_init(project, team(*tasks, builder=builders(TASK_01=forgets_to_declare_at_first, TASK_02=url)))

    assert (done.json["verified"], done.attempts) == (True, {"TASK-01": 2, "TASK-02": 1})
    assert "No module named 'inflection'" in project.model.seen("builder")[2].text
    added = {"src/shop/slug.py", "src/shop/url.py", "tests/test_slug.py", "tests/test_url.py"}
    assert project.files(BRANCH) == {*PYTHON, *added}


def test_node_project_gains_a_dependency(project, installer_env):
    project.env["npm_config_registry"] = asked(["npm", "config", "get", "registry"], installer_env)
    count = [
        bash("npm install --no-audit is-number@7"),
        write("src/count.js", 'import isNumber from "is-number";\nexport const valid = isNumber("7");\n'),
        write("test/count.test.js", node_test("count", "it.valid")),
    ]
    order = [
        write("src/order.js", 'export { valid } from "./count.js";\n'),
        write("test/order.test.js", node_test("order", "it.valid")),
    ]
    tasks = task(1, files=["package.json"], verify=[]), task(2, [1], verify=[])
    project.write(NODE)
    subprocess.run(
        ["npm", "install", "--package-lock-only", "--no-audit"], cwd=project.root, env=project.env, check=True
    )
    project.commit({})
    script = team(*tasks, builder=builders(TASK_01=turns(count, BUILT), TASK_02=turns(order, BUILT)))

    done = work_from_init(project, script)

    assert (done.json["verified"], done.attempts) == (True, {"TASK-01": 1, "TASK-02": 1})
    assert "is-number" in project.show("package-lock.json")
    added = {"package-lock.json", "src/count.js", "src/order.js", "test/count.test.js", "test/order.test.js"}
    assert project.files(BRANCH) == {*NODE, *added}


def install_in_home(project, tool):
    """As pipx and nvm do."""
    home = Path(project.env["HOME"])
    if tool == "pnpm":
        programs = home / ".nvm/versions/node/current/bin"
        programs.mkdir(parents=True)
        shutil.copy(shutil.which("node"), programs)
        commands = [["npm", "install", "--global", "--prefix", programs.parent, "pnpm@10"]]
    else:
        programs, venv = home / ".local/bin", home / ".local/share/pipx/venvs" / tool
        programs.mkdir(parents=True)
        (programs / tool).symlink_to(venv / "bin" / tool)
        commands = [
            [sys.executable, "-m", "venv", "--without-pip", venv],
            [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile", tool],
        ]
    for command in commands:
        subprocess.run(command, env=project.env, check=True, capture_output=True)
    project.env["PATH"] = f"{programs}:{project.env['PATH']}"


@pytest.mark.parametrize("tool", ["uv", pytest.param("poetry", marks=pytest.mark.again), "pnpm"])
def test_a_package_manager_under_the_home_folder_works_in_the_sandbox(project, installer_env, tool):
    project.env["npm_config_registry"] = asked(["npm", "config", "get", "registry"], installer_env)
    if "SSL_CERT_FILE" in project.env:
        project.env["REQUESTS_CA_BUNDLE"] = project.env["SSL_CERT_FILE"]
    install_in_home(project, tool)
    if tool == "pnpm":
        files, lock = NODE, ["install", "--lockfile-only"]
        calls = [write("src/one.js", "export const one = 1;\n"), write("test/one.test.js", node_test("one", "it.one"))]
    else:
        manifest = PYPROJECT.replace("dependencies = [", 'requires-python = ">=3.11"\ndependencies = [', 1)
        files, lock = PYTHON | {"pyproject.toml": manifest, "tests/test_shop.py": SHOP_TEST}, ["lock"]
        test = "from shop.one import ONE\n\n\ndef test_it():\n    assert ONE == 1\n"
        calls = [write("src/shop/one.py", "ONE = 1\n"), write("tests/test_one.py", test)]
    project.write(files)
    subprocess.run([tool, *lock], cwd=project.root, env=project.env, check=True, capture_output=True)
    project.commit({})

    done = work_from_init(project, team(task(1, files=[], verify=[]), builder=turns(calls, BUILT)))

    assert done.json["verified"]
    assert f"{tool} " in (project.root / "depute.toml").read_text()
    assert project.files(BRANCH) - project.files("main") == {call.arguments["file_path"] for call in calls}


def in_the_checkout(project, command):
    done = subprocess.run(["bash", "-ec", command], cwd=project.root, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_work_lands_at_once_under_husky_and_commitlint(project, installer_env):
    project.env["npm_config_registry"] = asked(["npm", "config", "get", "registry"], installer_env)
    files = {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps({"commitlint": {"extends": ["@commitlint/config-conventional"]}}),
        ".husky/commit-msg": 'npx --no -- commitlint --edit "$1"\n',
    }
    project.write(files)
    in_the_checkout(project, "npm install -D --no-audit husky@9 @commitlint/cli@19 @commitlint/config-conventional@19")
    long_command = f"test -f part-1.txt # {'and so on ' * 20}"
    settings = 'sandbox = "required"\n[workspace]\nsetup = "npm ci --prefer-offline --no-audit"\n'
    project.prepare(team(task(1, verify=[long_command])), {}, settings)
    in_the_checkout(project, "npx husky")

    assert patiently(project, "work", "Add the parts.", "--auto").attempts == {"TASK-01": 1}
    assert project.git("log", "-1", "--format=%s", BRANCH) == "feat: add part 1"


PRE_COMMIT = """\
repos:
- repo: local
  hooks:
  - {id: branch, name: branch, language: system, always_run: true, entry: sh -c 'git branch --show-current | grep WORK'}
  - {id: tidy, name: tidy, language: system, files: part, entry: sed -i s/1/one/}
"""


def test_a_work_lands_at_once_under_pre_commit_and_git_crypt(project):
    secret = bash("git status --short && cat a.secret > part-1.txt && echo PLAIN-TOO > b.secret")
    files = {
        ".gitattributes": "*.secret filter=git-crypt diff=git-crypt\n",
        "a.secret": "PLAIN 1\n",
        ".gitignore": ".venv",
    }
    in_the_checkout(project, "git-crypt init")
    script = team(task(1, verify=["grep PLAIN part-1.txt b.secret"]), builder=turns(secret, BUILT))
    project.prepare(script, files | {".pre-commit-config.yaml": PRE_COMMIT}, 'sandbox = "required"')
    in_the_checkout(project, "python -m venv .venv; .venv/bin/pip install -q pre-commit; .venv/bin/pre-commit install")

    assert patiently(project, "work", "Add the parts.", "--auto").attempts == {"TASK-01": 1}

    assert project.show("part-1.txt") == "PLAIN one"
    assert project.git("grep", "-a", "-l", "--no-textconv", "GITCRYPT", BRANCH).split() == [
        f"{BRANCH}:{n}.secret" for n in "ab"
    ]
