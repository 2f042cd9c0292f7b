"""A project with runs that are parked in each way, as a folder of text that can be committed."""

import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import depute
from depute.testing import turns

from support.agents import delegate, then_relay
from support.roles import BUILT, ask, bash, builders, findings, task, team, write

SCRIPT = team(
    task(1),
    task(2),
    task(3, after=[2]),
    builder=builders(TASK_02=turns(write("part-2.txt", "written before the question\n"), ask(), BUILT)),
    reviewer=turns(findings()),
    lead=then_relay(delegate("worker")),
    worker=turns(bash("touch confirmed"), "Touched."),
    clerk=lambda request: f"Did {request.messages[0]}",
)


def _stand_ins(project):
    return {
        str(project.root): "/home/user/project",
        str(Path(depute.__file__).parent): "/opt/depute",
        project.model.url: "http://127.0.0.1:1",
        f"'{socket.gethostname()}'": "'laptop'",
    }


def store(project, folder):
    folder.mkdir()
    with closing(sqlite3.connect(project.root / ".git" / "depute" / "journal.db")) as journal:
        dump = "\n".join(journal.iterdump())
    for real, stand_in in _stand_ins(project).items():
        dump = dump.replace(real, stand_in)
    (folder / "journal.sql").write_text(dump + "\n")
    with (folder / "repository.fast-export").open("wb") as history:
        subprocess.run(["git", "fast-export", "--all"], cwd=project.root, env=project.env, stdout=history, check=True)


def restore(project, folder):
    with (folder / "repository.fast-export").open("rb") as history:
        subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, env=project.env, stdin=history, check=True)
    project.git("reset", "--quiet", "--hard", "main")
    dump = (folder / "journal.sql").read_text()
    for real, stand_in in _stand_ins(project).items():
        dump = dump.replace(stand_in, real)
    (project.root / ".git" / "depute").mkdir()
    with closing(sqlite3.connect(project.root / ".git" / "depute" / "journal.db")) as journal:
        journal.executescript(dump)
    project.model.script = SCRIPT
