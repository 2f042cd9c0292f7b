from depute.testing import ToolCall, turns

from support.engines import is_gone
from support.project import CHECKS, wait_for
from support.roles import BUILT, bash, task, team, write


def test_a_command_cut_off_by_a_kill_dies_with_the_driver_and_is_not_run_again(project):
    runs = project.scratch / "runs"
    project.prepare(team(task(1), builder=turns(bash(f"echo $$ >> {runs}; sleep 600"), write("part-1.txt"), BUILT)))
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: runs.exists() and runs.read_text())
    driver.kill()
    wait_for(lambda: is_gone(int(runs.read_text())))

    project.depute("resume", "WORK-01")

    assert len(runs.read_text().split()) == 1
    assert "interrupted" in project.model.seen("builder")[1].outputs[0]


def test_a_server_lives_as_long_as_its_thread_and_no_longer(project):
    start = bash("sleep 600 >/dev/null 2>&1 & echo $! > part-1.txt")
    project.prepare(team(task(1), builder=turns(start, bash("kill -0 $(cat part-1.txt) && echo alive"), BUILT)))
    project.auto()
    assert project.model.seen("builder")[-1].outputs[-1] == "alive\n"
    wait_for(lambda: is_gone(int(project.show("part-1.txt"))))


def test_a_thread_that_goes_in_circles_is_stopped_and_its_files_are_saved(project):
    def builder(request):
        return write("draft.txt", "kept") if request.turn % 2 else ToolCall("Glob", pattern="*")

    project.prepare(team(task(1), builder=builder), settings=f"{CHECKS}[limits]\nattempts = 1\n")
    assert "the same calls" in project.auto(expect=1).json["reason"]
    assert len(project.model.seen("builder")) == 16
    assert project.show("draft.txt", "refs/depute/WORK-01/TASK-01/attempt-1") == "kept"
