"""Projects with parked runs, each as a folder of text that can be committed."""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sysconfig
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


def _stand_ins(project, hosted):
    return {
        str(project.root): "/home/user/project",
        f"{project.env['HOME']}/.local/state": "/home/user/.local/state",
        str(Path(depute.__file__).parent): "/opt/depute",
        sysconfig.get_path("stdlib"): "/opt/python",
        project.model.url.removeprefix("http://"): "127.0.0.1:1",
        f"'{socket.gethostname()}'": "'laptop'",
        **({hosted.url: "https://forge.invalid/maintainer/project"} if hosted else {}),
    }


def _write(path, text, stand_ins):
    for real, stand_in in stand_ins.items():
        text = text.replace(real, stand_in)
    left = re.search(rf"({re.escape(os.environ['TMPDIR'])}/|127\.0\.0\.1:\d\d)\S*", text)
    assert not left, f"{path.name} would hold {left[0]}. Give that a stand-in."
    path.write_text(text + "\n")


def _read(path, stand_ins):
    text = path.read_text()
    for real, stand_in in stand_ins.items():
        text = text.replace(stand_in, real)
    return text


def store(project, folder, hosted=None):
    """The journal, the branches and the saved refs, and what is on the forge if there is one. No worktree is stored."""
    folder.mkdir()
    stand_ins = _stand_ins(project, hosted)
    with closing(sqlite3.connect(project.root / ".git" / "depute" / "journal.db")) as journal:
        _write(folder / "journal.sql", "\n".join(journal.iterdump()), stand_ins)
    with (folder / "repository.fast-export").open("wb") as history:
        export = ["git", "fast-export", "--branches", "--glob=refs/depute"]
        subprocess.run(export, cwd=project.root, env=project.env, stdout=history, check=True)
    if "depute.toml" not in project.files("main"):
        _write(folder / "depute.toml", (project.root / "depute.toml").read_text().rstrip(), stand_ins)
    if hosted:
        posts = sorted([*hosted.issues(), *hosted.pulls()], key=lambda post: post.number)
        _write(folder / "forge.json", json.dumps([_described(hosted, post) for post in posts], indent=2), stand_ins)


def _described(hosted, post):
    """An open issue or pull request, in terms that any forge can take."""
    fields = {name: getattr(post, name) for name in ("number", "author", "title", "body", "branch", "head")}
    comments = [{"author": each.author, "body": each.body} for each in hosted.comments(post.number)]
    return fields | {"labels": sorted(post.labels), "comments": comments}


def restore(project, folder, script=SCRIPT, publish=None):
    """With `publish`, the fixture of that name, the forge is rebuilt too, and its `Hosted` is returned."""
    with (folder / "repository.fast-export").open("rb") as history:
        subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, env=project.env, stdin=history, check=True)
    project.git("reset", "--quiet", "--hard", "main")
    hosted = publish(project) if publish else None
    stand_ins = _stand_ins(project, hosted)
    if (folder / "depute.toml").exists():
        project.write({"depute.toml": _read(folder / "depute.toml", stand_ins)})
    (project.root / ".git" / "depute").mkdir()
    with closing(sqlite3.connect(project.root / ".git" / "depute" / "journal.db")) as journal:
        journal.executescript(_read(folder / "journal.sql", stand_ins))
    if hosted:
        for post in json.loads(_read(folder / "forge.json", stand_ins)):
            _post_again(project, hosted, post)
    project.model.script = script
    return hosted


def _post_again(project, hosted, post):
    author = getattr(hosted, post["author"])
    if post["branch"]:
        project.git("push", "--quiet", author.git_url(), f"{post['head']}:refs/heads/{post['branch']}")
        number = author.open_pull(post["branch"], post["title"], post["body"])
    else:
        number = author.open_issue(post["title"], post["body"])
    assert number == post["number"]
    if post["labels"]:
        hosted.maintainer.label(number, *post["labels"])
    for comment in post["comments"]:
        getattr(hosted, comment["author"]).comment(number, comment["body"])
