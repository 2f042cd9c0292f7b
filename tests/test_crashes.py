"""Kill the driver anywhere: the resumed work ends on the same tree, and repeats nothing that had finished."""

import random
import signal
from collections import Counter
from functools import partial
from itertools import count

import pytest
from sqlalchemy import select

from depute.journal import schema
from depute.journal.store import Journal
from depute.testing import Result, ToolCall, turns

from support.launching import crash
from support.project import BRANCH, Project
from support.roles import BUILT, ask, build_part, builders, plan, task, team, write, write_part

pytestmark = pytest.mark.slow

SHARDS = 4
FINAL_FILES = {"greeting.txt": "hello\nhello again", "part-1.txt": "1", "part-2.txt": "2", "part-3.txt": "3"}


def asks_and_edits(request):
    # Made twice, this edit would add two lines.
    edit = ToolCall("Edit", file_path="greeting.txt", old_string="hello\n", new_string="hello\nhello again\n")
    return turns(ask(), [edit, write_part(request)], BUILT)(request)


def fails_once(request):
    if request.attempt == 1:
        return turns(write("part-2.txt", "wrong\n"), BUILT)(request)
    return turns(write_part(request), BUILT)(request)


SCRIPT = team(
    task(1),
    task(2, verify=["grep -x 2 part-2.txt"]),
    task(3, after=(1, 2)),
    builder=builders(TASK_01=asks_and_edits, TASK_02=fails_once),
)
SCRIPT_REQUESTS = 1 + 1 + 3 + 2 * 2 + 2 + 3


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("kind", ["write", "effect"])
def test_a_killed_work_resumes_to_the_same_end(kind, shard, tmp_path, env, model, pytestconfig):
    every = pytestconfig.getoption("--every-crash")
    points = count(shard + 1, SHARDS) if every else random.Random(f"{kind}{shard}").sample(range(1, 70), 2)
    kills = 0
    for point in points:
        (tmp_path / str(point)).mkdir()
        model.requests = []
        project = Project(tmp_path / str(point), env, model)
        project.prepare(SCRIPT)
        code = project.start("work", "Add the parts.", "--auto", before=partial(crash.after, kind, point)).wait()
        if code == 0 and every:
            break  # The run has fewer points than this.
        assert code == -signal.SIGKILL
        print(f"killed after {kind} {point}")
        resume_and_check(project)
        kills += 1
    assert kills >= 2


def resume_and_check(project):
    journal = Journal(project.root / ".git" / "depute")
    finished = requests_finished(journal)

    outcome = project.depute("resume", "WORK-01", "--json") if journal.runs() else project.auto()

    assert outcome.json["verified"] is True
    assert outcome.attempts == {"TASK-01": 1, "TASK-02": 2, "TASK-03": 1}
    assert {name: project.show(name) for name in project.files() - {"depute.toml"}} == FINAL_FILES
    landed = project.git("log", "--format=%(trailers:key=Depute-Task,valueonly)", f"main..{BRANCH}").split()
    assert sorted(landed) == ["TASK-01", "TASK-02", "TASK-03"]
    assert project.commits() == 3
    assert [decision["id"] for decision in outcome.json["decisions"]] == ["D-01"]
    assert outcome.json["usage"]["requests"] == SCRIPT_REQUESTS
    made = requests_made(project)
    assert [made[request] for request in finished] == [1] * len(finished)
    assert project.document("activity.log").read_text().count("] COMMIT ") == 3
    assert len(project.git("worktree", "list").splitlines()) == 1


def amends(request):
    if "needs amending" not in request.text:
        return plan(task(1), task(2), task(3))
    return plan(task(4, criteria=[]), task(1, after=[4]), task(2), task(3))


GATED_SCRIPT = team(
    task(1),
    task(2),
    task(3),
    planner=amends,
    builder=builders(
        TASK_01=lambda r: Result(what="Nothing.", why="", replan="No groundwork.") if r.attempt == 1 else build_part(r),
        TASK_02=lambda r: turns(ask(), write_part(r), BUILT)(r) if "- A hint" in r.text else BUILT,
        TASK_03=lambda r: BUILT,
    ),
)


def reply_to(gate):
    if gate.id == "G-1":
        return ["reject", "--note", "Again"]
    if gate.question.kind == "decision" and not gate.question.thread:
        return ["answer", "skip" if gate.question.task == "TASK-03" else "A hint"]
    return ["approve"]


def test_a_gated_work_that_is_killed_again_and_again_asks_and_lands_everything_once(project, pytestconfig):
    """One work passes a redraft, a budget gate, a retry, a skip and a replan, and no driver lives for long."""
    every, lives = pytestconfig.getoption("--every-crash"), random.Random(0)
    settings = "[limits]\nattempts = 1\nrequests = 12"
    project.prepare(GATED_SCRIPT, settings=settings)
    project.depute("work", "Add the parts.", expect=3)
    journal = Journal(project.root / ".git" / "depute")

    def headway():
        """A commit that was cleared and did not land is made and cleared anew, which is no step forward."""
        events = journal.events("WORK-01", without=["run_changed", "thread_changed", "attempt_cleared"])
        steps = journal.database.read(select(schema.steps.c.key).where(schema.steps.c.name != "attempt_cleared"))
        return len(events), len(steps)

    kills, idle, finished = 0, 0, {}
    while journal.run("WORK-01").state != "done":
        for gate in journal.gates("WORK-01", "open"):
            command, *rest = reply_to(gate)
            project.depute(command, "WORK-01", *rest, "--gate", gate.id, "--no-run")
        before = headway()
        # A resume's first writes only take the run up again.
        point = 3 + idle if every else lives.randint(10, 40)
        process = project.start("resume", "WORK-01", before=partial(crash.after, "write", point))
        code = process.wait()
        assert code in (3, 4, -signal.SIGKILL), process.stderr  # A task is skipped, so it ends not verified.
        kills += code == -signal.SIGKILL
        idle = idle + 1 if headway() == before else 0
        assert idle < 20, process.stderr
        made = requests_made(project)
        assert {request: made[request] for request in finished} == finished
        finished = {request: made[request] for request in requests_finished(journal) if request[1]}
    print(f"killed a gated work {kills} times")

    done = project.status()
    assert done.tasks == {"TASK-01": "done", "TASK-02": "done", "TASK-03": "removed", "TASK-04": "done"}
    assert done.attempts == {"TASK-01": 2, "TASK-02": 2, "TASK-03": 1, "TASK-04": 1}
    assert (project.commits(), len(done.json["decisions"]), done.json["usage"]["requests"]) == (3, 3, 17)
    asked = Counter(gate.question.kind for gate in journal.gates("WORK-01"))
    assert asked == {"requirement": 2, "plan": 2, "decision": 3, "budget": 1}


def requests_finished(journal):
    return [(t.agent, t.label, turn) for t in journal.threads("WORK-01") for turn in range(t.usage.requests)]


def requests_made(project):
    return Counter((r.model, f"{r.task} attempt {r.attempt}" if r.task else "", r.turn) for r in project.model.requests)
