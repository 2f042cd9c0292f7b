"""The commands that a person is likely to want next, given a run's status."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from depute.cli.terminal import shortened
from depute.runtime.reporting.status import Status
from depute.workspace.git import Git
from depute.workspace.location import Location


def next_commands(status: Status, location: Location) -> Iterator[str]:
    run = status.run
    if not Path.cwd().is_relative_to(location.root):
        yield f"cd {shlex.quote(shortened(location.root))}"
    for gate in status.gates:
        which = f" --gate {gate.id}" if len(status.gates) > 1 else ""
        if gate.question.kind == "decision":
            note = ' --note "..."' if gate.question.takes_note else ""
            yield f"depute answer {run.id} CHOICE{which}{note}"
        else:
            yield f"depute approve {run.id}{which}"
            yield f'depute reject {run.id}{which} --note "..."'
    if run.state == "running":
        yield f"depute log {run.id} --follow"
    stuck = [row.work for row in run.issues if row.state in ("waiting", "failed")]
    yield from (f"depute status {work}" for work in stuck[:3])
    if run.state in ("paused", "cancelled") or (run.state == "failed" and run.kind == "batch"):
        yield f"depute resume {run.id}"
    if run.state in ("done", "failed") and run.kind != "batch":
        yield from _after_a_work(status, location) if run.kind == "work" else _after_a_run(status)


def _after_a_run(status: Status) -> Iterator[str]:
    yield f"depute threads {status.run.id}"
    if status.run.state == "failed":
        yield f"depute resume {status.run.id}"


def _after_a_work(status: Status, location: Location) -> Iterator[str]:
    run = status.run
    if run.state == "failed":
        failed = [task.id for task in status.tasks if task.state == "failed"]
        result = Path(run.summary.documents or "", f"{failed[0]}_result.md") if failed else None
        yield f"less {shlex.quote(shortened(result))}" if result else f"depute log {run.id}"
        yield f'depute retry {run.id} --note "..."'
        yield from (f"depute {verb} {run.id} {task}" for task in failed[:1] for verb in ("open", "skip"))
    if parts := run.summary.sub_issues:
        yield f"depute orchestrate {' '.join(map(str, parts))}"
    elif run.state == "done" and run.summary.is_ready_to_merge:
        yield f"depute pr {run.id} --merge"
    elif not (run.summary.issue or run.summary.pull):
        yield from _towards_a_merge(status, location)
    if run.state == "done" and run.summary.commits:
        yield from _second_thoughts(status)


def _towards_a_merge(status: Status, location: Location) -> Iterator[str]:
    """The commands to read and merge a work, unless it is merged or its branch is gone.

    A cluster's may be unfetched.
    """
    if not (commits := [task.commit for task in status.tasks if task.commit]):
        return
    git, branch = Git(location.root), status.run.summary.branch
    unmerged = git.run_sync(
        "rev-list", "-1", *([squash] if (squash := status.run.summary.squashed_as) else commits), "^HEAD", "--"
    )
    if not (unmerged.code or unmerged.stdout):
        return
    is_here = not (unmerged.code or git.run_sync("show-ref", "--verify", f"refs/heads/{branch}").code)
    if is_here:
        yield f"depute diff {status.run.id}"
    if is_here or location.cluster:
        yield f"depute merge {status.run.id}"


def _second_thoughts(status: Status) -> Iterator[str]:
    """The commands to overturn the first choice that `--auto` made, and to verify the work."""
    for gate in [gate for gate in status.decisions if gate.answer and gate.answer.by == "auto"][:1]:
        others = [number for number, _ in enumerate(gate.question.options, 1) if number != gate.question.recommended]
        yield f"depute overturn {status.run.id} {gate.decision} {others[0] if others else 'CHOICE'}"
    yield f"depute verify {status.run.id}"
