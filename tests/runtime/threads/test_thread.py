import re
import sys

import pytest

from depute.testing import Failure, ToolCall, turns

from support.agents import agent, delegate, then_relay
from support.engines import is_running, long_sleep
from support.project import CHECKS, wait_for
from support.roles import BUILT, bash, quick, task, team, write

pytestmark = [pytest.mark.thorough, pytest.mark.confined]


def test_a_command_cut_off_by_a_kill_dies_with_the_driver_and_is_not_run_again(project):
    sleep = long_sleep()
    project.prepare(team(task(1), builder=turns(bash(f"echo ran >> part-1.txt; {sleep}"), BUILT)))
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: is_running(sleep))
    driver.kill()
    wait_for(lambda: not is_running(sleep))

    project.depute("resume", "WORK-01")

    assert project.show("part-1.txt") == "ran"
    assert "interrupted" in project.model.seen("builder")[1].outputs[0]


def test_a_thread_that_goes_in_circles_is_stopped_and_its_files_are_saved(project):
    def builder(request):
        return write("draft.txt", "kept") if request.turn % 2 else ToolCall("Glob", pattern="*")

    project.prepare(team(task(1), builder=builder), settings=f"{CHECKS}[limits]\nattempts = 1\n")
    assert "the same calls" in project.auto(expect=1).json["reason"]
    assert len(project.model.seen("builder")) == 16
    assert project.show("draft.txt", "refs/depute/WORK-01/TASK-01/attempt-1") == "kept"


@pytest.mark.parametrize("sandbox", ["auto", "off"])
@pytest.mark.parametrize("daemon", [False, True], ids=["a job", "a daemon that leaves its process group"])
def test_a_server_lives_as_long_as_its_thread_and_no_longer(project, sandbox, daemon):
    sleep = long_sleep()
    leaving = f'{sys.executable} -c "import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])"'
    start = bash(f"{leaving if daemon else ''} {sleep} >/dev/null 2>&1 & echo $! > part-1.txt")

    def builder(request):
        if request.turn == 1:
            wait_for(lambda: is_running(sleep))
        return turns(start, bash("kill -0 $(cat part-1.txt) && echo alive"), BUILT)(request)

    project.prepare(team(builder=builder), settings=f'sandbox = "{sandbox}"')
    project.auto(*quick())

    assert project.model.seen("builder")[-1].outputs[-1] == "alive\n"
    wait_for(lambda: not is_running(sleep))


def test_a_builder_is_told_where_all_of_a_red_checks_output_is(project):
    def builder(request):
        if kept := re.search(r"whole output is in (.*)]", request.messages[0]):
            return turns([ToolCall("Read", file_path=kept[1], offset=30000, limit=1), write("b")], BUILT)(request)
        return turns(write("a"), BUILT)(request)

    project.prepare(team(builder=builder))
    project.auto("--quick", "--verify", "seq 60000; test -f b")
    assert project.model.seen("builder")[-1].outputs[0].startswith("30000\t30000")


def test_a_command_is_ended_at_the_limit_whatever_time_out_it_asks_for(project):
    script = {"solo": then_relay(bash("sleep 600", timeout=900_000))}
    project.prepare(script, agent("solo", "Bash"), "[limits]\ncommand_seconds = 0.2")
    assert "timed out" in project.depute("run", "solo", "Go.", "--json").json["result"]


def test_a_thread_that_runs_out_of_time_fails_and_its_files_are_saved(project):
    builder = turns([write("draft.txt", "kept"), bash("sleep 600")])
    project.prepare(team(builder=builder), settings=f"{CHECKS}[limits]\nattempts = 1\nthread_seconds = 8")
    assert "thread_seconds = 8" in project.auto("--quick", expect=1).json["reason"]
    assert project.show("draft.txt", "refs/depute/WORK-01/TASK-01/attempt-1") == "kept"


def test_waiting_for_a_provider_or_a_child_is_not_counted_against_a_threads_time(project):
    limited = [Failure(429, retry_after=9)]
    script = {"lead": then_relay(delegate("worker")), "worker": lambda _: limited.pop() if limited else "Done."}
    project.prepare(script, agent("lead", "Agent(worker)") | agent("worker"), "[limits]\nthread_seconds = 8")
    assert project.depute("run", "lead", "Go.", "--json").json["result"].startswith("Done.")
