import pytest

from depute import config, detection

from support.roles import quick, team

FILES = {"package.json": '{"scripts": {"test": "node --test", "lint": "eslint ."}}', ".gitignore": ".env\n", ".env": ""}


def test_init_writes_what_it_found_and_a_second_one_changes_nothing(project):
    project.commit(FILES | {"sub/file": ""})
    project.cwd = project.root / "sub"

    said = project.depute("init").stdout

    written = (project.root / "depute.toml").read_text()
    assert config.parse(written) == detection.survey(project.root).added_to(config.Settings())
    assert all(words in said for words in ("Found Node (npm)", "npm run lint", ".env", "depute doctor"))
    assert project.depute("init", "--json").json["outcome"] == "kept"
    assert (project.root / "depute.toml").read_text() == written


@pytest.mark.parametrize(
    "own",
    [
        '# Mine\nmodel = "a:b"  # cheap\n[workspace]\nsetup = "mine"\n[limits]\nparallel = 2',
        'workspace = { setup = "mine" }\nchecks = {}\n',
        'workspace.setup = "mine"\nmodel = "a:b"\n[checks]\n# None yet\n',
    ],
    ids=["tables", "inline tables", "dotted keys"],
)
def test_init_adds_to_an_existing_file(project, own):
    project.commit(FILES | {"depute.toml": own})

    project.depute("init")

    written = (project.root / "depute.toml").read_text()
    assert config.parse(written) == detection.survey(project.root).added_to(config.parse(own))
    assert all(line in written for line in own.splitlines() if "{" not in line)


def test_init_that_finds_nothing_says_so_and_shows_how_to_add_a_check(project):
    assert "Found no tests" in project.depute("init").stdout
    assert "# [checks]" in (project.root / "depute.toml").read_text()


def test_work_with_no_checks_set_uses_the_detected_ones_and_says_so(project):
    project.prepare(
        team(), {"Makefile": "test:\n\t! grep -v hello greeting.txt\n", "greeting.txt": "hello\n"}, "[checks]"
    )

    done = project.auto(*quick())

    assert "these were detected: test `make test`" in done.stderr
    assert "Depute-Check: make test" in project.git("log", "-1", "depute/WORK-01")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_init_keeps_the_bytes_of_the_file_that_it_extends(project, encoding):
    before = "# Café\r\n[limits]\r\nattempts = 2\r\n".encode(encoding)
    project.commit({"go.mod": "", "depute.toml": before})
    project.depute("init")
    after = (project.root / "depute.toml").read_bytes()
    assert after.startswith(before) and 'test = "go test ./..."\r\n' in after.decode(encoding)
