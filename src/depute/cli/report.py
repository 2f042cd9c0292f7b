"""A run's status, in words or as JSON."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from depute.cli.terminal import Style, dim, echo, shortened, styled
from depute.journal.records import ENDED, Gate, Json, RunRecord, TaskRecord, ThreadRecord
from depute.journal.summary import IssueRow, RowCounts
from depute.runtime.reporting.status import Status
from depute.steering import next_steps
from depute.steering.formatting import elapsed, spend
from depute.steering.gate_view import GateView
from depute.steering.run_ref import RunRef
from depute.text import clip, count, one_line, strip_controls
from depute.workspace.location import Location

_LOOKS: dict[str, tuple[str, Style]] = {
    "pending": ("·", "dim"),
    "queued": ("·", "dim"),
    "running": ("▸", "cyan"),
    "waiting": ("?", "yellow"),
    "paused": ("‖", "yellow"),
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "blocked": ("⊘", "red"),
    "cancelled": ("✗", "red"),
    "removed": ("-", "dim"),
}
STANDINGS: dict[str, Style] = {"proven": "green", "judged": "cyan", "unproven": "yellow"}

MOST_CRITERIA = 20


def show(target: RunRef, as_json: bool) -> None:
    if target.location.cluster and target.kind == "work":
        # Each host makes its own copy of the documents that the status names.
        from depute.steering import dispatch  # Slow to import, and only a cluster needs it.

        with suppress(OSError):
            dispatch.refresh(target)
    status = target.status
    echo(json.dumps(status.as_json()) if as_json else "\n".join(lines(status, target.location)))


def show_all(statuses: Sequence[Status], as_json: bool) -> None:
    if as_json:
        echo(json.dumps({"runs": [status.as_json() for status in statuses]}))
        return
    rows = [f"{heading(status)}  {dim(', '.join([*_outcome(status), spend(status.usage)]))}" for status in statuses]
    echo("\n".join(rows) or 'Nothing has been run here. Start with `depute work "..."`, or try `depute demo`.')


def lines(status: Status, location: Location) -> Iterator[str]:
    yield heading(status)
    for task in status.tasks:
        yield f"  {task_line(task)}"
        yield from (dim(f"      {strip_controls(line)}") for line in _quoted(task.detail).splitlines())
    yield from criteria_lines(status.criteria)
    yield from (f"  {line}" for line in issue_table(status.run.issues))
    if rows := status.run.summary.rows:
        yield f"  {progress_bar(rows)}"
    if (result := status.run.summary.result) is not None:
        yield "\n" + strip_controls(
            result if isinstance(result, str) else json.dumps(result, indent=2, ensure_ascii=False)
        )
    for gate in status.decisions:
        assert gate.answer
        chosen = one_line(gate.answer.chosen or gate.answer.note, 200)
        yield f"\n{gate.decision} {one_line(gate.question.summary, 200)}\n     Chosen by {gate.answer.by}: {chosen}"
        yield from (dim(f"     Overturned: {one_line(old['chosen'], 200)}") for old in gate.answer.overturned[-1:])
    for gate in status.gates:
        yield "\n" + gate_text(gate)
    yield ""
    yield from map(strip_controls, status.run.summary.notes)
    if status.run.reason and not status.gates:
        yield strip_controls(status.run.reason)
    yield from _landed(status)
    yield from _delivered(status.run)
    yield from _spent(status)
    for label, path in (("Documents", status.run.summary.documents), ("Results", status.run.summary.results)):
        if path:
            yield f"{label}: {strip_controls(shortened(Path(path)))}"
    if commands := list(_next_commands(status, location)):
        yield "Next:"
        yield from (f"  {styled(command, 'bold')}" for command in commands)


def heading(status: Status) -> str:
    run = status.run
    state = styled(run.state, _LOOKS[run.state][1], "bold")
    revision = dim(f"  revision {run.summary.revision}") if run.summary.revision else ""
    return f"{styled(run.id, 'bold')} {state}  {one_line(run.title, 72)}{revision}"


def task_line(task: TaskRecord) -> str:
    facts = {"done": task.commit[:8] or "no change needed", "running": task.stage}.get(task.state, task.word)
    attempts = f"attempt {task.attempts}" if task.attempts > 1 or task.state == "running" else ""
    unverified = "unverified" if task.state == "done" and not task.verified else ""
    why = one_line(task.reason, 60) if task.state in ("blocked", "removed") and not task.skipped else ""
    time_taken = elapsed(task.started, task.ended) if task.state in ("running", "done") else ""
    details = " · ".join(filter(None, [facts, attempts, unverified, why, time_taken]))
    return f"{mark(task.state)} {task.id} {one_line(task.title, 50)}  {dim(details)}"


def criteria_lines(criteria: Sequence[Json]) -> Iterator[str]:
    """A line for each criterion. If there are too many to show, the unproven ones come first."""
    shown = (
        criteria if len(criteria) <= MOST_CRITERIA else sorted(criteria, key=lambda each: each["state"] != "unproven")
    )
    if shown:
        yield ""
    for each in shown[:MOST_CRITERIA]:
        state = styled(f"{each['state']:8}", STANDINGS[each["state"]])
        yield f"  {each['id']} {state} {one_line(each['text'], 80)}"
    if rest := len(criteria[MOST_CRITERIA:]):
        yield dim(f"  And {rest:,} more.")


def issue_table(rows: Sequence[IssueRow]) -> Iterator[str]:
    cells = [
        [
            f"#{row.issue}",
            one_line(row.title, 40),
            row.work or "",
            f"PR #{row.pull.rpartition('/')[2]}" if row.pull else "",
            row.state,
        ]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row, line in zip(rows, cells, strict=True):
        yield f"{mark(row.state)} {'  '.join(map(str.ljust, line, widths))}  {dim(one_line(row.outcome, 160))}"


def thread_line(thread: ThreadRecord) -> str:
    facts = [
        one_line(thread.label, 40),
        one_line(thread.model),
        elapsed(thread.started, thread.ended),
        spend(thread.usage),
    ]
    return f"{mark(thread.state)} {thread.id} {thread.agent}  {dim(' · '.join(filter(None, facts)))}"


def thread_tree(threads: Sequence[ThreadRecord]) -> Iterator[str]:
    children: dict[str | None, list[ThreadRecord]] = {}
    for thread in threads:
        children.setdefault(thread.parent, []).append(thread)

    def below(parent: str | None, indent: str) -> Iterator[str]:
        for thread in children.get(parent, []):
            last = thread is children[parent][-1]
            yield dim(indent + ("└── " if last else "├── ")) + thread_line(thread)
            yield from below(thread.id, indent + ("    " if last else "│   "))

    return below(None, "")


def progress_bar(rows: RowCounts, width: int = 30) -> str:
    done, failed = (width * number // rows.total for number in (rows.done, rows.failed))
    bar = styled("█" * done, "green") + styled("█" * failed, "red") + dim("░" * (width - done - failed))
    line = f"{bar} {rows.done:,} of {count(rows.total, 'row')} done"
    return f"{line}, {rows.failed:,} failed" if rows.failed else line


def gate_text(gate: Gate) -> str:
    view = GateView(gate)
    body = [gate.question.summary, *filter(None, [_quoted(gate.question.detail)]), *view.options()]
    return styled(view.heading, "yellow", "bold") + "\n" + textwrap.indent(strip_controls("\n".join(body)), "  ")


def mark(state: str) -> str:
    symbol, colour = _LOOKS[state]
    return styled(symbol, colour)


def _quoted(output: str) -> str:
    """A check's output, clipped, and without the traceback heading that would read like a crash of depute's."""
    return clip(re.sub(r"(?m)^.*Traceback \(most recent call last\):\n?", "", output), 1500)


def _outcome(status: Status) -> list[str]:
    return list(filter(None, [status.verdict, "merged" if status.is_merged else ""]))


def _next_commands(status: Status, location: Location) -> Iterator[str]:
    if not Path.cwd().is_relative_to(location.root):
        yield f"cd {shlex.quote(shortened(location.root))}"
    for step in next_steps.of(status, location):
        if step.action == "diff" and step.about:  # The task's result says why it failed, beside its change.
            yield f"less {shlex.quote(shortened(Path(status.run.summary.documents or '', f'{step.about}_result.md')))}"
        elif step.is_likely:
            yield step.command


def _landed(status: Status) -> Iterator[str]:
    summary = status.run.summary
    if commits := summary.commits:
        yield f"Landed: {count(commits, 'commit')} on {', '.join([str(summary.branch), *_outcome(status)])}."
    elif status.tasks and status.run.state in ENDED:
        yield "Landed: nothing."


def _spent(status: Status) -> Iterator[str]:
    yield f"Spent: {spend(status.usage)}."
    if len(status.usage_by_model) > 1:
        yield from (dim(f"  {one_line(model)}: {spend(usage)}") for model, usage in status.usage_by_model.items())


def _delivered(run: RunRecord) -> Iterator[str]:
    if issue := run.summary.issue:
        yield strip_controls(f"Issue: {issue}, {run.summary.outcome}" if run.state == "done" else f"Issue: {issue}")
    if pull := run.summary.pull:
        outcome = f", {run.summary.outcome}" if run.state == "done" and not issue else ""
        yield strip_controls(f"Pull request: {pull}{outcome}")
