"""What a release has stored opens, whole, in every later one. Add a folder for each format, and never change one."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from depute.testing import turns

from support.project import CHECKS
from support.roles import BUILT, builders, findings, task, team


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("format_*")), ids=lambda folder: folder.name)
def test_a_work_that_was_parked_at_a_question_is_opened_and_finished(folder, project, model):
    with (folder / "repository.fast-export").open("rb") as history:
        subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, env=project.env, stdin=history, check=True)
    project.git("reset", "--quiet", "--hard", "main")
    (project.root / ".git" / "depute").mkdir()
    with closing(sqlite3.connect(project.root / ".git" / "depute" / "journal.db")) as journal:
        journal.executescript((folder / "journal.sql").read_text())
    model.script = team(task(1), builder=builders(TASK_02=turns(BUILT)), reviewer=turns(findings()))
    project.configure(CHECKS)

    parked = project.status()
    assert (parked.tasks, parked.gates) == (
        {"TASK-01": "done", "TASK-02": "waiting", "TASK-03": "pending"},
        ["decision"],
    )
    assert len(project.events()) > 20
    project.depute("answer", "WORK-01", "2", "--no-run")
    done = project.depute("resume", "WORK-01", "--reload", "--json")  # The scripted model has a new address.

    assert (done.json["verified"], project.commits(), set(done.attempts.values())) == (True, 3, {1})
    assert project.show("part-2.txt") == "written before the question"
    assert {request.task for request in model.requests} == {"TASK-02", "TASK-03", None}
    assert not model.seen("specifier") and not model.seen("planner")
    project.depute("verify", "WORK-01", "--yes")
