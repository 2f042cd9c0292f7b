"""`pytest tests/stored/record.py` makes the folders for today's format. It refuses to replace one.

The last needs `make forges`. To add a project to a format that has its folder, choose the new test with `-k`.
"""

import signal
from functools import partial
from pathlib import Path

import pytest

from depute.journal.schema import FORMAT

from support import parked
from support.agents import agent
from support.launching import crash
from support.project import CHECKS
from support.stored import SCRIPT, store

FOLDER = Path(__file__).with_name(f"format_{FORMAT}")

FLOW = """\
async def main(flow):
    said = await flow.agent("clerk", "the filing")
    return f"{said}, {await flow.ask('Go on?', ['yes', 'no'])}"
"""


def test_record(project):
    agents = agent("lead", "Agent(worker)") | agent("worker", "Bash", ask="Bash") | agent("clerk")
    files = {**agents, "greeting.txt": "hello\n", "rows.csv": "n\n1\n2\n", "flow.py": FLOW}
    project.prepare(SCRIPT, files, f'sandbox = "off"\n{CHECKS}')
    assert project.gated(expect=3).gates == ["decision"]
    project.depute("work", "Add the parts again.", expect=3)
    project.depute("approve", "WORK-02", expect=3)
    project.depute("run", "lead", "Go.", expect=3)
    project.depute("flow", "flow.py", expect=3)
    project.configure(f'sandbox = "off"\n{CHECKS}[limits]\nrequests = 1\n')
    project.depute("map", "clerk", "rows.csv", "--task", "row {n}", expect=3)

    store(project, FOLDER)


def test_fix_round(project):
    parked.prepare(project, parked.FIX_ROUND)

    assert project.gated(expect=3).tasks == {"TASK-01": "done", "TASK-02": "waiting"}

    store(project, FOLDER / "fix_round")


def test_ruling_asked(project):
    parked.prepare(project, parked.RULING, parked.PINS_THE_FAULT)

    assert "Does the task need that?" in project.gated(expect=3).json["gates"][0]["summary"]

    store(project, FOLDER / "ruling_asked")


def test_ruling_given(project):
    parked.prepare(project, parked.RULING_AND_DOUBT, parked.PINS_THE_FAULT)
    project.gated(expect=3)

    assert project.depute("approve", "WORK-01", "--json", expect=3).json["gates"][0]["summary"] == parked.DOUBT

    store(project, FOLDER / "ruling_given")


def ask_for_a_revision(project):
    parked.prepare(project, parked.BEFORE_REVISION)
    project.gated()
    project.model.script = parked.REVISION
    return project.depute("revise", "WORK-01", "Triple takes text too, and mend square.", "--json", expect=3)


def test_revision_gate(project):
    assert ask_for_a_revision(project).json["gates"][0]["impact"]["redone"] == ["TASK-02"]

    store(project, FOLDER / "revision_gate")


def test_revision_rebuild(project):
    ask_for_a_revision(project)

    rebuilding = project.depute("approve", "WORK-01", "--json", expect=3)
    assert rebuilding.tasks == {"TASK-01": "done", "TASK-02": "waiting", "TASK-03": "done"}

    store(project, FOLDER / "revision_rebuild")


def kill_a_work(project, script, before):
    parked.prepare(project, script)
    assert project.start("work", "Mend the functions.", "--auto", before=before).wait() == -signal.SIGKILL


def test_half_landed(project):
    kill_a_work(project, parked.BATCH, partial(crash.halfway_through_a_batch, 3))

    assert (project.commits(), list(project.status().tasks.values()).count("done")) == (3, 1)

    store(project, FOLDER / "half_landed")


def test_passed_uncommitted(project, model):
    kill_a_work(project, parked.ONE_TASK, crash.on_joining_the_queue)

    assert (project.commits(), len(model.seen("verifier"))) == (0, 1)

    store(project, FOLDER / "passed_uncommitted")


@pytest.mark.forge
@pytest.mark.parametrize("forge_kind", ["github"])
def test_awaiting_ci(project, publish, forge_settings):
    parked.prepare(project, parked.ISSUE, more=f"{forge_settings}ci_wait = 0.5\n")
    hosted = publish(project)
    hosted.maintainer.open_issue("Mend double", "double(4) gives 4.")

    waiting = project.depute("work-on", "1", "--auto", "--merge", "--json", expect=3)
    assert "CI has reported nothing" in waiting.json["reason"]

    store(project, FOLDER / "awaiting_ci", hosted)
