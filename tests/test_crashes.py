"""Kill the driver anywhere: the resumed work ends on the same tree, and repeats nothing that had finished."""

import random
import signal
from collections import Counter
from functools import partial
from itertools import count

import pytest

from depute.journal.store import Journal
from depute.testing import ToolCall, turns

from support import crash
from support.project import BRANCH, Project
from support.roles import BUILT, ask, builders, task, team, write, write_part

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
    finished = [(t.agent, t.label, turn) for t in journal.threads("WORK-01") for turn in range(t.usage.requests)]

    outcome = project.depute("resume", "WORK-01", "--json") if journal.runs() else project.auto()

    assert outcome.json["verified"] is True
    assert outcome.attempts == {"TASK-01": 1, "TASK-02": 2, "TASK-03": 1}
    assert {name: project.show(name) for name in project.files() - {"depute.toml"}} == FINAL_FILES
    landed = project.git("log", "--format=%(trailers:key=Depute-Task,valueonly)", f"main..{BRANCH}").split()
    assert sorted(landed) == ["TASK-01", "TASK-02", "TASK-03"]
    assert project.commits() == 3
    assert [decision["id"] for decision in outcome.json["decisions"]] == ["D-01"]
    assert outcome.json["usage"]["requests"] == SCRIPT_REQUESTS
    made = Counter((r.model, f"{r.task} attempt {r.attempt}" if r.task else "", r.turn) for r in project.model.requests)
    assert [made[request] for request in finished] == [1] * len(finished)
    assert project.document("activity.log").read_text().count("] COMMIT ") == 3
    assert len(project.git("worktree", "list").splitlines()) == 1
