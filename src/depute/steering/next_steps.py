"""What a person can do next to a run. The terminal prints the likely steps, and the dashboard offers them all."""

from collections.abc import Iterator
from dataclasses import dataclass

from depute.runtime.reporting.status import Status
from depute.workspace.git import Git
from depute.workspace.location import Location


@dataclass(frozen=True)
class Step:
    """One thing to do, named by the `depute` command that does it."""

    action: str
    arguments: str
    about: str = ""
    """The task that the step is for, if it is for one."""
    is_likely: bool = True

    @property
    def command(self) -> str:
        return f"depute {self.action} {self.arguments}"


def of(status: Status, location: Location) -> list[Step]:
    run = status.run
    steps = [*_at_gates(status), *_on_the_run(status)]
    if run.kind == "work":
        steps += _on_a_work(status, location)
    elif run.kind == "job" and run.state in ("done", "failed"):
        steps.append(Step("threads", run.id))
        steps.append(Step("send", f'{run.id} "..."', is_likely=False))
        steps += [Step("resume", run.id)] if run.state == "failed" else []
    return steps


def _at_gates(status: Status) -> Iterator[Step]:
    run = status.run.id
    for gate in status.gates:
        which = f" --gate {gate.id}" if len(status.gates) > 1 else ""
        if gate.question.kind == "decision":
            note = ' --note "..."' if gate.question.takes_note else ""
            yield Step("answer", f"{run} CHOICE{which}{note}")
        else:
            yield Step("approve", f"{run}{which}")
            yield Step("reject", f'{run}{which} --note "..."')


def _on_the_run(status: Status) -> Iterator[Step]:
    run = status.run
    if run.state == "running":
        yield Step("log", f"{run.id} --follow")
    stuck = [row.work for row in run.issues if row.work and row.state in ("waiting", "failed")]
    yield from (Step("status", work) for work in stuck[:3])
    if run.state in ("paused", "cancelled") or (run.state == "failed" and run.kind == "batch"):
        yield Step("resume", run.id)
    if run.state in ("running", "waiting", "paused"):
        yield Step("cancel", run.id, is_likely=False)


def _on_a_work(status: Status, location: Location) -> Iterator[Step]:
    run, has_ended = status.run, status.run.state in ("done", "failed")
    if run.state == "failed" and run.summary.is_revision_undrafted:
        yield Step("revise", f'{run.id} "..."')
        yield Step("resume", run.id)
        return
    yield from _recoveries(status)
    if not has_ended and not (status.tasks and all(task.state in ("done", "removed") for task in status.tasks)):
        yield Step("send", f'{run.id} "..."', is_likely=False)
    if has_ended and (parts := run.summary.sub_issues):
        yield Step("orchestrate", " ".join(map(str, parts)))
    elif run.state == "done" and run.summary.is_ready_to_merge:
        yield Step("pr", f"{run.id} --merge")
    elif run.state != "running" and run.summary.commits and not (run.summary.issue or run.summary.pull):
        yield from _towards_a_merge(status, location, is_likely=has_ended)
    if run.state == "done" and run.summary.commits:
        yield from _second_thoughts(status)


def _recoveries(status: Status) -> Iterator[Step]:
    run, has_failed = status.run.id, status.run.state == "failed"
    failed = [task.id for task in status.tasks if task.state == "failed"]
    if has_failed:
        yield Step("diff", f"{run} {failed[0]}", failed[0]) if failed else Step("log", run)
        yield Step("retry", f'{run} --note "..."')
    for task in failed:
        is_likely = has_failed and task == failed[0]
        yield Step("retry", f"{run} {task}", task, is_likely=False)
        yield from (Step(action, f"{run} {task}", task, is_likely) for action in ("open", "skip"))
    yield from (Step("retry", f"{run} {task.id}", task.id, is_likely=False) for task in status.tasks if task.skipped)


def _towards_a_merge(status: Status, location: Location, *, is_likely: bool) -> Iterator[Step]:
    """The steps to read and merge a work, unless it is merged or its branch is gone. A cluster's may be unfetched."""
    if status.is_merged:
        return
    git, run = Git(location.root), status.run
    is_here = not git.run_sync("show-ref", "--verify", f"refs/heads/{run.summary.branch}").code
    if is_here:
        yield Step("diff", run.id, is_likely=is_likely)
    if is_here or location.cluster:
        yield Step("merge", run.id, is_likely=is_likely)
        if run.state == "done":
            yield Step("sync", run.id, is_likely=False)
        if run.state == "done" and git.run_sync("remote").stdout:
            yield Step("pr", run.id, is_likely=False)


def _second_thoughts(status: Status) -> Iterator[Step]:
    """The steps to overturn the first choice that `--auto` made, and to verify the work."""
    for gate in [gate for gate in status.decisions if gate.answer and gate.answer.by == "auto"][:1]:
        others = [number for number, _ in enumerate(gate.question.options, 1) if number != gate.question.recommended]
        yield Step("overturn", f"{status.run.id} {gate.decision} {others[0] if others else 'CHOICE'}")
    yield Step("verify", status.run.id)
