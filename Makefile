PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# One more than there are cores, because tests also wait.
JOBS ?= $(shell $(PYTHON) -c 'import os; print(min(os.cpu_count() + 1, 12))')
# The quick tests make a thousand small repositories: in memory, where 2 GB are free and programs may run from it.
IN_MEMORY = $(shell $(PYTHON) -c 'import os; s = os.statvfs("/dev/shm"); \
	s.f_bavail * s.f_frsize < 2e9 or s.f_flag & os.ST_NOEXEC or print("TMPDIR=/dev/shm")' 2>/dev/null)
# The markers of tests that need real programs, or much time.
REAL := install or sandbox or programs or forge or web or cluster or slow
OPENCODE := 1.19.5
GITEA := 1.25.5
TEMPORAL := 1.7.0
GITHUB_OPENAPI := 24.0.0
GITHUB_GRAPHQL := 15.26.1
ACTIONLINT := 1.7
# The newest Python for which every dependency has a wheel.
NEWEST_PYTHON := 3.14

.PHONY: demo test test-thorough test-crashes test-slow test-install test-real test-newest newest test-sandbox test-web test-cluster temporal test-programs programs test-forge forges bench picture reference promises lint format constraints

demo: $(INSTALLED)  ## Run the pipeline on a sample project, with a scripted model.
	$(BIN)/depute demo

test: $(INSTALLED)  ## The quick tests, which need only Python and git.
	$(IN_MEMORY) $(BIN)/pytest -q -n $(JOBS) --dist worksteal -m "not thorough and not ($(REAL))"

test-thorough: $(INSTALLED)  ## The longer tests that need no more than that.
	$(IN_MEMORY) $(BIN)/pytest -q -n $(JOBS) --dist worksteal -m "thorough and not ($(REAL))"

test-crashes: $(INSTALLED)  ## Kill the driver at every point, where `test-slow` takes a seeded sample.
	$(BIN)/pytest -q -n $(JOBS) tests/test_crashes.py tests/test_properties.py tests/pipeline/revisions/test_killed.py --every-crash

test-real: $(INSTALLED) programs forges temporal  ## The targets below in one session, which keeps every core busy.
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal -m "($(REAL)) and not again"

test-newest: newest programs  ## A short suite on the newest Python, and the newest versions that pyproject.toml allows.
	$(IN_MEMORY) .newest/bin/pytest -q -n $(JOBS) --dist worksteal -m newest $$(grep -rl --include="test_*.py" mark.newest tests)

newest: .newest/$(NEWEST_PYTHON)  ## Install those. Needs micromamba. Delete .newest to look for newer ones.

test-slow: $(INSTALLED)  ## Real terminals, detached drivers, a seeded sample of kills, the manual's examples, and proof in each language. Needs jq, Node, Go, cargo, Ruby, a C compiler, and Java with JUnit 4.
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal -m slow

test-install: $(INSTALLED)  ## Install from a wheel and from a git URL, and run the demo. Needs a package index.
	$(BIN)/pytest -q -n $(JOBS) -m install

test-sandbox: $(INSTALLED)  ## The sandbox's tests. Needs bubblewrap, gpg, ssh-keygen and PostgreSQL.
	$(BIN)/pytest -q -n $(JOBS) -m "sandbox and not programs"

test-web: $(INSTALLED)  ## The dashboard in a real browser. Needs Chromium.
	$(BIN)/pytest -q -n $(JOBS) -m web tests/web

test-cluster: $(INSTALLED) temporal  ## Workers on a real Temporal, and the journal on PostgreSQL. Needs PostgreSQL and PgBouncer.
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal -m cluster tests/cluster tests/journal

temporal: .temporal/$(TEMPORAL)  ## Install a Temporal server, for those. Needs micromamba.

test-programs: $(INSTALLED) programs  ## Every engine's conformance, with the real programs on a scripted model.
	$(BIN)/pytest -q -n $(JOBS) -m programs

programs: .programs/.installed  ## Install Claude Code, Codex and opencode into .programs, for the tests. Needs npm.

test-forge: $(INSTALLED) forges  ## The forge tests, on a real Gitea and on a stand-in for GitHub.
	$(BIN)/pytest -q -n $(JOBS) -m forge

forges: .forges/gitea-$(GITEA) .forges/github-$(GITHUB_OPENAPI)-$(GITHUB_GRAPHQL) .forges/actionlint-$(ACTIONLINT)  ## Install what those need. Needs micromamba and npm.

bench: $(INSTALLED) temporal  ## Time the pipeline and a fan-out, and replay a real release. Needs a package index.
	$(BIN)/python benchmarks/pipeline.py
	$(BIN)/python benchmarks/fan_out.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/slow_suite.py
	$(BIN)/python benchmarks/revision.py
	$(BIN)/python benchmarks/dashboard.py
	$(BIN)/python benchmarks/cluster.py
	$(BIN)/python benchmarks/real_release.py

picture: $(INSTALLED)  ## Make the README's pictures from runs of the demo. Needs tmux and Chromium.
	$(BIN)/python docs/picture.py
	$(BIN)/python docs/dashboard_picture.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

reference: $(INSTALLED)  ## Write docs/reference.md from the commands' code.
	$(BIN)/python docs/reference.py

promises: $(INSTALLED)  ## Add new names, flags, settings and fields to those that every release must keep.
	$(BIN)/pytest -q tests/promises tests/stored/test_event_fields.py --promise

constraints: $(INSTALLED)  ## Pin the versions that are installed now.
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[dev]"
	touch $@

.programs/.installed: tests/programs.txt | $(INSTALLED)
	rm -rf .programs
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --target .programs/python --requirement $<
	npm install --silent --no-save --no-package-lock --prefix .programs opencode-ai@$(OPENCODE)
	mkdir .programs/bin
	ln -s ../python/claude_agent_sdk/_bundled/claude ../python/codex_cli_bin/bin/codex .programs/bin
	ln -s ../node_modules/.bin/opencode .programs/bin
	touch $@

.forges/gitea-$(GITEA):
	@command -v micromamba >/dev/null || { echo "micromamba is not on PATH. Install it: the forge tests take Gitea from conda-forge." >&2; exit 1; }
	rm -rf .forges/gitea .forges/gitea-*
	micromamba create --quiet --yes --prefix "$(CURDIR)/.forges/gitea" --override-channels --channel conda-forge gitea=$(GITEA)
	touch $@

.newest/$(NEWEST_PYTHON): pyproject.toml
	rm -rf .newest
	micromamba create --quiet --yes --prefix "$(CURDIR)/.newest" --override-channels --channel conda-forge python=$(NEWEST_PYTHON) pip
	.newest/bin/pip install --quiet --disable-pip-version-check --no-compile --editable . graphql-core hypothesis jsonschema pexpect playwright pytest pytest-xdist
	touch $@

.temporal/$(TEMPORAL):
	rm -rf .temporal
	micromamba create --quiet --yes --prefix "$(CURDIR)/.temporal" --override-channels --channel conda-forge temporalio-cli=$(TEMPORAL)
	touch $@

.forges/actionlint-$(ACTIONLINT):
	rm -rf .forges/actionlint*
	micromamba create --quiet --yes --prefix "$(CURDIR)/.forges/actionlint" --override-channels --channel conda-forge actionlint=$(ACTIONLINT) shellcheck
	touch $@

.forges/github-$(GITHUB_OPENAPI)-$(GITHUB_GRAPHQL):
	rm -rf .forges/github*
	npm install --silent --no-save --no-package-lock --prefix .forges/github @octokit/openapi@$(GITHUB_OPENAPI) @octokit/graphql-schema@$(GITHUB_GRAPHQL)
	mv .forges/github/node_modules/@octokit/graphql-schema/schema.json .forges/github-graphql.json
	mv .forges/github/node_modules/@octokit/openapi/generated/api.github.com.json .forges/github.json
	rm -rf .forges/github
	touch $@
