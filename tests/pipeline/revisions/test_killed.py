"""Kill the driver anywhere in a revision: it ends on the same tree, with no commit doubled."""

import random
import shutil
import signal
from functools import partial
from itertools import count

import pytest

from depute.testing import turns

from support.launching import crash
from support.project import BRANCH
from support.revising import builds_as_told, revising, reword
from support.roles import BUILT, ask, task, team, write

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", ["write", "effect"])
def test_a_killed_revision_resumes_to_the_same_end(kind, project, model, pytestconfig):
    asking = turns(ask(), write("part-1.txt", "1\n"), BUILT)
    project.prepare(
        team(task(1), task(2), task(3), builder=lambda r: (asking if r.task == "TASK-01" else builds_as_told)(r))
    )
    project.auto()
    model.script["builder"] = builds_as_told
    reword(project, "Part 2 exists.", "Part 2 says two.")
    reword(project, "AC-3: Part 3", "AC-4: Part 4")
    revising(model, task(4))
    first = project.git("rev-parse", BRANCH)
    saved = shutil.copytree(project.root, project.scratch / "saved")

    every = pytestconfig.getoption("--every-crash")
    for point in count(1) if every else random.Random(kind).sample(range(1, 60), 2):
        shutil.rmtree(project.root)
        shutil.copytree(saved, project.root)
        model.requests.clear()
        command = ("overturn", "WORK-01", "D-01", "2", "--auto")
        code = project.start(*command, before=partial(crash.after, kind, point)).wait()
        if code == 0 and every:
            break
        assert code == -signal.SIGKILL
        print(f"killed after {kind} {point}")
        was_asked = any(event["type"] == "revision_asked" for event in project.events())

        done = project.depute(*(("resume", "WORK-01") if was_asked else command), "--json")

        assert (done.json["verified"], done.json["revision"]) == (True, 2)
        assert [len(each["overturned"]) for each in done.json["decisions"]] == [1]
        parts = {name: project.show(name) for name in project.files() if name.startswith("part")}
        assert parts == {"part-1.txt": "1", "part-2.txt": "two", "part-4.txt": "4"}
        landed = project.git("log", "--format=%(trailers:key=Depute-Task,valueonly)", f"{first}..{BRANCH}").split()
        assert sorted(landed) == ["TASK-02", "TASK-03", "TASK-04"]
        assert done.json["usage"]["requests"] == 12 + 1 + 3 * 3 + 1
