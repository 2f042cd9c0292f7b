"""What a work finds out about its commands in the control run, and where that ends up."""

import signal

from depute.testing import turns

from support.project import BRANCH, wait_for
from support.roles import BUILT, ask, build_part, pass_all, task, team, write

SUITE = 'echo "$(ls *.txt | wc -l) passed in 0.1s"'


def results(project, revision=BRANCH):
    return project.git("log", "-1", "--format=%(trailers:key=Depute-Result,valueonly)", revision).splitlines()


def test_before_and_after_reach_the_verifier_the_documents_and_another_clone(project, model):
    tasks = task(1), task(2, [1], verify=["test -f greeting.txt", "test -f ready"], files=["notes.cfg"])
    settings = f"""
        [limits]
        attempts = 1
        [checks]
        suite = {{ run = '{SUITE}', timeout = 90 }}
        [workspace]
        setup = "touch ready"
        env = {{ PASSWORD = "swordfish" }}
    """

    def builder(request):
        return build_part(request) if request.task == "TASK-01" else turns(write("notes.cfg"), BUILT)(request)

    project.prepare(team(*tasks, builder=builder), settings=settings)

    assert project.auto(expect=4).json["notes"] == ["AC-2 is unproven: no test or command fails without the change."]

    assert results(project, f"{BRANCH}~") == [
        "from=task before=failed after=passed",
        "from=project before=passed after=passed more-tests=1 timeout=90",
    ]
    assert "swordfish" not in project.git("log", BRANCH)
    first, second = (request.text for request in model.seen("verifier"))
    assert "(it fails without the change)" in first and "AC-1 is proven" in first
    assert "(it passes without the change too)" in second and "AC-2 is unproven" in second
    assert "(it fails without the change)" in project.document("TASK-01_result.md").read_text()

    project.git("clone", "--quiet", ".", "../clone")
    project.root = project.cwd = project.scratch / "clone"
    (project.root / "depute.toml").unlink()
    table = project.depute("verify", "work-1", "--yes", expect=4).stdout
    assert "AC-1 holds: Part 1 exists." in table and "(project check, 1 more test)" in table
    assert "AC-2 unproven" in table
    assert not list((project.root / ".git").rglob("journal*"))


def test_before_survives_a_kill_in_the_control_run_and_a_gate(project, model, tmp_path):
    once = f"test -f part-1.txt || {{ test -f {tmp_path}/began || {{ touch {tmp_path}/began; sleep 60; }}; false; }}"

    def verifier(request):
        return turns(ask(irreversible=True), pass_all(request))(request)

    project.prepare(team(task(1, verify=[once]), verifier=verifier))
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for((tmp_path / "began").exists)
    driver.signal(signal.SIGKILL)
    driver.wait()

    project.depute("resume", "WORK-01", expect=3)
    project.depute("answer", "WORK-01", "1")

    assert results(project)[0] == "from=task before=failed after=passed"
    assert len(model.seen("builder")) == 2
