"""The views: the values that each page shows. Each view's template has the view's name."""

from collections import Counter

from depute.errors import UsageError
from depute.journal.records import Json
from depute.pipeline.state import events
from depute.pipeline.state.request import Request
from depute.pipeline.state.role_results import SEVERITIES, Task
from depute.pipeline.state.task import attempt_label
from depute.runtime.reporting.status import Status
from depute.steering import dispatch
from depute.web import costs, diffs, edits, standings, task_graph, transcript
from depute.web.page_context import PageContext, Pager
from depute.web.timeline import Timeline, in_tree_order
from depute.workspace.branches.branch import Branch

SHORT_PAGE = 50
LONG_PAGE = 100
LATEST_EVENTS = 8


def home(page: PageContext) -> Json:
    journal = page.background.journal
    runs = journal.runs()[::-1] if journal else []
    pager = page.pager(len(runs), SHORT_PAGE)
    inbox = journal.open_gates() if journal else []
    return {
        "inbox": inbox,
        "edits": edits.at(page.background, inbox),
        "titles": {run.id: run.title for run in runs},
        "statuses": [Status.of(journal, run.id) for run in pager.of(runs)] if journal else [],
        "pager": pager,
    }


def overview(page: PageContext) -> Json:
    target = page.target
    values = _frame(page) | {
        "edits": edits.at(page.background, [(target.id, gate) for gate in page.status.gates]),
        "latest": _log(page, LATEST_EVENTS, 1)[1],
        "can_drive": page.status.run.state in ("running", "done") or dispatch.can_drive(target),
    }
    if target.kind != "work":
        threads = target.journal.threads(target.id)
        return values | {"threads": threads, "tally": Counter(_state_of(page, each.state) for each in threads)}
    draft, planned = page.progress.revisions.draft, task_graph.in_order(_planned(page))
    unfinished = (n for n, each in enumerate(planned) if page.states[each.id] not in ("done", "removed"))
    pager = Pager(len(planned), SHORT_PAGE, page.number("page") or next(unfinished, 0) // SHORT_PAGE + 1)
    return values | {
        "pager": pager,
        "request": Request.of(target.journal, target.id),
        "tally": Counter(page.states.values()),
        "fates": {effect.task.id: effect.fate for effect in draft.effects} if draft else {},
        "drawings": task_graph.draw_for_screens(pager.of(planned)),
    }


def tasks(page: PageContext) -> Json:
    pager = page.pager(len(page.tasks), LONG_PAGE)
    return _frame(page) | {"pager": pager, "shown": pager.of(list(page.tasks.values()))}


def task(page: PageContext) -> Json:
    target, name = page.target, page.path["task"]
    if (each := page.tasks.get(name)) is None:
        raise UsageError(f'{target.id} has no task "{name}".')
    wanted = page.number("attempt")
    attempt = each.attempts[wanted - 1 if 0 < wanted <= len(each.attempts) else -1] if each.attempts else None
    label = attempt_label(name, attempt.number) if attempt else None
    change = attempt and (attempt.cleared or attempt.snapshot)
    return _frame(page) | {
        "each": each,
        "attempt": attempt,
        "diff": diffs.of(Branch.of(target.location, target.id), change) if change else None,
        "threads": [thread for thread in target.journal.threads(target.id) if thread.label == label],
        "dependents": [other for other, theirs in page.tasks.items() if name in theirs.task.depends_on],
    }


def criteria(page: PageContext) -> Json:
    found = standings.of(page.progress)
    pager = page.pager(len(found), SHORT_PAGE)
    tally = Counter(each.state for each in found)
    return _frame(page) | {"pager": pager, "shown": pager.of(found), "tally": tally}


def findings(page: PageContext) -> Json:
    review = page.progress.review
    tracked = sorted(
        review.findings.values(),
        key=lambda each: (review.fate(each.id) != "open", SEVERITIES.index(each.finding.severity)),
    )
    pager = page.pager(len(tracked), SHORT_PAGE)
    return _frame(page) | {"review": review, "pager": pager, "shown": pager.of(tracked)}


def timeline(page: PageContext) -> Json:
    target, wanted = page.target, page.query.get("state", "")
    threads = in_tree_order(target.journal.threads(target.id))
    tally = Counter(_state_of(page, each.state) for each in threads)
    wanted = wanted if wanted in tally else ""
    chosen = [each for each in threads if wanted in ("", _state_of(page, each.state))]
    pager = page.pager(len(chosen), LONG_PAGE)
    return _frame(page) | {
        "timeline": Timeline(target.journal, page.status, threads),
        "tally": tally,
        "wanted": wanted,
        "pager": pager,
        "shown": pager.of(chosen),
    }


def thread(page: PageContext) -> Json:
    journal, run = page.target.journal, page.target.id
    record = journal.thread(run, page.path["thread"])
    pager = page.pager(journal.count_events(run, thread=record.id, without=transcript.UNSHOWN), LONG_PAGE)
    records = journal.some_events(run, pager.start, LONG_PAGE, thread=record.id, without=transcript.UNSHOWN)
    children = [each for each in journal.threads(run) if each.parent == record.id]
    return _frame(page) | {
        "thread": record,
        "pager": pager,
        "entries": transcript.entries(records),
        "children": children,
    }


def cost(page: PageContext) -> Json:
    return _frame(page) | {"tables": costs.tables(page.target)}


def log(page: PageContext) -> Json:
    pager, lines = _log(page, LONG_PAGE, page.number("page"))
    return _frame(page) | {"pager": pager, "lines": lines}


def _frame(page: PageContext) -> Json:
    """What every page of a run has."""
    values: Json = {"status": page.status, "run": page.status.run, "progress": None}
    values["state_of"] = lambda thread: _state_of(page, thread.state)
    if page.target.kind == "work":
        values |= {"progress": page.progress, "tasks": page.tasks, "states": page.states}
    return values


def _state_of(page: PageContext, state: str) -> str:
    """A thread's state as shown. A killed driver leaves its threads recorded as running, though they are paused."""
    return "paused" if state in ("running", "queued") and page.status.run.state != "running" else state


def _planned(page: PageContext) -> list[Task]:
    """The work's tasks, as the draft has them if a draft awaits approval."""
    draft = page.progress.shown_draft
    drafted = {task.id: task for task in draft.tasks} if draft else {}
    return [drafted.get(name, each.task) for name, each in page.tasks.items()]


def _log(page: PageContext, size: int, number: int) -> tuple[Pager, list[transcript.Entry]]:
    """One page of the run's log, newest first."""
    journal, run, hidden = page.target.journal, page.target.id, events.detail_types()
    pager = Pager(journal.count_events(run, without=hidden), size, number)
    records = journal.some_events(run, pager.total - pager.stop, pager.stop - pager.start, without=hidden)
    return pager, [transcript.Entry(record, events.decode(record)) for record in reversed(records)]
