"""What a work finds out about its commands on the base, and where that ends up."""

import signal

from depute.testing import turns

from support.impatience import be_impatient
from support.project import BRANCH, wait_for
from support.roles import BUILT, ask, build_part, task, team, write

SUITE = 'echo "$(ls *.txt | wc -l) passed in 0.1s"'


def results(project, revision=BRANCH):
    return project.git("log", "-1", "--format=%(trailers:key=Depute-Result,valueonly)", revision).splitlines()


def test_before_and_after_reach_the_verifier_the_documents_and_another_clone(project, model):
    tasks = task(1), task(2, [1], verify=["test -f greeting.txt", "test -f ready"], files=["notes.md"])
    settings = f"""
        [checks]
        suite = {{ run = '{SUITE}', timeout = 90 }}
        [workspace]
        setup = "touch ready"
        env = {{ PASSWORD = "swordfish" }}
    """

    def builder(request):
        return build_part(request) if request.task == "TASK-01" else turns(write("notes.md"), BUILT)(request)

    project.prepare(team(*tasks, builder=builder), settings=settings)

    assert project.auto().json["notes"] == ["No command newly shows AC-2: what passes now passed before too."]

    assert results(project, f"{BRANCH}~") == [
        "from=task before=failed after=passed",
        "from=project before=passed after=passed more-tests=1 timeout=90",
    ]
    assert "swordfish" not in project.git("log", BRANCH)
    first, second = (request.text for request in model.seen("verifier"))
    assert "(it failed before)" in first and "now runs 1 more test" in first and "None shows" not in first
    assert "proves nothing new" in second and "None shows" in second
    assert "(it failed before)" in project.document("TASK-01_result.md").read_text()

    project.git("clone", "--quiet", ".", "../clone")
    project.root = project.cwd = project.scratch / "clone"
    (project.root / "depute.toml").unlink()
    table = project.depute("verify", "work-1", "--yes").stdout
    assert "AC-1 holds: Part 1 exists." in table and "(project check, 1 more test)" in table
    assert "AC-2 holds, but nothing newly shows it" in table
    assert not list((project.root / ".git").rglob("journal*"))


def test_before_survives_a_kill_and_a_gate(project, tmp_path):
    once = f"test -f part-1.txt || {{ test -f {tmp_path}/began || {{ touch {tmp_path}/began; sleep 60; }}; false; }}"

    def builder(request):
        wait_for((tmp_path / "killed").exists)
        return turns(ask(irreversible=True), write("part-1.txt"), BUILT)(request)

    project.prepare(team(task(1, verify=[once]), builder=builder))
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for((tmp_path / "began").exists)
    driver.signal(signal.SIGKILL)
    driver.wait()
    (tmp_path / "killed").touch()

    project.depute("resume", "WORK-01", expect=3)
    project.depute("answer", "WORK-01", "1")

    assert results(project)[0] == "from=task before=failed after=passed"


def test_command_that_hangs_on_the_base_gives_up_the_only_worktree(project, tmp_path):
    def builder(request):
        wait_for((tmp_path / "began").exists)
        return build_part(request)

    hangs = task(1, verify=[f"test -f part-1.txt || {{ touch {tmp_path}/began; sleep 600; }}"])
    project.prepare(team(hangs, builder=builder), settings="[limits]\nparallel_checks = 1")

    done = project.depute("work", "Add the parts.", "--auto", "--json", before=be_impatient)

    assert (done.attempts, done.json["notes"]) == ({"TASK-01": 1}, [])
    assert results(project)[0] == "from=task before=unknown after=passed"
