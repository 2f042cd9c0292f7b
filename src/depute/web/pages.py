"""What each page shows. A view's template has its name."""

from collections import Counter

from depute.errors import UsageError
from depute.journal.records import Json
from depute.pipeline.state import events
from depute.pipeline.state.request import Request
from depute.pipeline.state.role_results import SEVERITIES, Task
from depute.runtime.reporting.status import Status
from depute.steering import dispatch
from depute.web import costs, diffs, edits, task_graph, transcript
from depute.web import criteria as standing
from depute.web.page_context import Pager, Visit
from depute.web.timeline import Timeline, in_tree_order
from depute.workspace.branches.branch import Branch

SHORT_PAGE = 50
LONG_PAGE = 100
LATEST_EVENTS = 8


def home(visit: Visit) -> Json:
    journal = visit.background.journal
    runs = journal.runs()[::-1] if journal else []
    pager = visit.pager(len(runs), SHORT_PAGE)
    inbox = journal.open_gates() if journal else []
    return {
        "inbox": inbox,
        "edits": edits.at(visit.background, inbox),
        "titles": {run.id: run.title for run in runs},
        "statuses": [Status.of(journal, run.id) for run in pager.of(runs)] if journal else [],
        "pager": pager,
    }


def overview(visit: Visit) -> Json:
    target = visit.target
    values = _frame(visit) | {
        "edits": edits.at(visit.background, [(target.id, gate) for gate in visit.status.gates]),
        "latest": _log(visit, LATEST_EVENTS, 1)[1],
        "can_drive": visit.status.run.state in ("running", "done") or dispatch.can_drive(target),
    }
    if target.kind != "work":
        threads = target.journal.threads(target.id)
        return values | {"threads": threads, "tally": Counter(_state_of(visit, each.state) for each in threads)}
    draft, planned = visit.progress.revisions.draft, task_graph.in_order(_planned(visit))
    unfinished = (n for n, each in enumerate(planned) if visit.states[each.id] not in ("done", "removed"))
    pager = Pager(len(planned), SHORT_PAGE, visit.number("page") or next(unfinished, 0) // SHORT_PAGE + 1)
    return values | {
        "pager": pager,
        "request": Request.of(target.journal, target.id),
        "tally": Counter(visit.states.values()),
        "fates": {effect.task.id: effect.fate for effect in draft.effects} if draft else {},
        "drawings": task_graph.draw_for_screens(pager.of(planned)),
    }


def tasks(visit: Visit) -> Json:
    pager = visit.pager(len(visit.tasks), LONG_PAGE)
    return _frame(visit) | {"pager": pager, "shown": pager.of(list(visit.tasks.values()))}


def task(visit: Visit) -> Json:
    target, name = visit.target, visit.path["task"]
    if (each := visit.tasks.get(name)) is None:
        raise UsageError(f'{target.id} has no task "{name}".')
    wanted = visit.number("attempt")
    attempt = each.attempts[wanted - 1 if 0 < wanted <= len(each.attempts) else -1] if each.attempts else None
    label = f"{name} attempt {attempt.number}" if attempt else None
    change = attempt and (attempt.cleared or attempt.snapshot)
    return _frame(visit) | {
        "each": each,
        "attempt": attempt,
        "diff": diffs.of(Branch.of(target.location, target.id), change) if change else None,
        "threads": [thread for thread in target.journal.threads(target.id) if thread.label == label],
        "dependents": [other for other, theirs in visit.tasks.items() if name in theirs.task.depends_on],
    }


def criteria(visit: Visit) -> Json:
    standings = standing.of(visit.progress)
    pager = visit.pager(len(standings), SHORT_PAGE)
    tally = Counter(each.state for each in standings)
    return _frame(visit) | {"pager": pager, "shown": pager.of(standings), "tally": tally}


def findings(visit: Visit) -> Json:
    review = visit.progress.review
    tracked = sorted(
        review.findings.values(),
        key=lambda each: (review.fate(each.id) != "open", SEVERITIES.index(each.finding.severity)),
    )
    pager = visit.pager(len(tracked), SHORT_PAGE)
    return _frame(visit) | {"review": review, "pager": pager, "shown": pager.of(tracked)}


def timeline(visit: Visit) -> Json:
    target, wanted = visit.target, visit.query.get("state", "")
    threads = in_tree_order(target.journal.threads(target.id))
    tally = Counter(_state_of(visit, each.state) for each in threads)
    wanted = wanted if wanted in tally else ""
    chosen = [each for each in threads if wanted in ("", _state_of(visit, each.state))]
    pager = visit.pager(len(chosen), LONG_PAGE)
    return _frame(visit) | {
        "timeline": Timeline(target.journal, visit.status, threads),
        "tally": tally,
        "wanted": wanted,
        "pager": pager,
        "shown": pager.of(chosen),
    }


def thread(visit: Visit) -> Json:
    journal, run = visit.target.journal, visit.target.id
    record = journal.thread(run, visit.path["thread"])
    pager = visit.pager(journal.count_events(run, thread=record.id, without=transcript.UNSHOWN), LONG_PAGE)
    records = journal.some_events(run, pager.start, LONG_PAGE, thread=record.id, without=transcript.UNSHOWN)
    children = [each for each in journal.threads(run) if each.parent == record.id]
    return _frame(visit) | {
        "thread": record,
        "pager": pager,
        "entries": transcript.entries(records),
        "children": children,
    }


def cost(visit: Visit) -> Json:
    return _frame(visit) | {"tables": costs.tables(visit.target)}


def log(visit: Visit) -> Json:
    pager, lines = _log(visit, LONG_PAGE, visit.number("page"))
    return _frame(visit) | {"pager": pager, "lines": lines}


def _frame(visit: Visit) -> Json:
    """What every page of a run has."""
    values: Json = {"status": visit.status, "run": visit.status.run, "progress": None}
    values["state_of"] = lambda thread: _state_of(visit, thread.state)
    if visit.target.kind == "work":
        values |= {"progress": visit.progress, "tasks": visit.tasks, "states": visit.states}
    return values


def _state_of(visit: Visit, state: str) -> str:
    """A driver that was killed leaves its threads recorded as running."""
    return "paused" if state in ("running", "queued") and visit.status.run.state != "running" else state


def _planned(visit: Visit) -> list[Task]:
    """As the draft has them, while one waits."""
    draft = visit.progress.shown_draft
    drafted = {task.id: task for task in draft.tasks} if draft else {}
    return [drafted.get(name, each.task) for name, each in visit.tasks.items()]


def _log(visit: Visit, size: int, page: int) -> tuple[Pager, list[transcript.Entry]]:
    """Newest first."""
    journal, run, hidden = visit.target.journal, visit.target.id, events.detail_types()
    pager = Pager(journal.count_events(run, without=hidden), size, page)
    records = journal.some_events(run, pager.total - pager.stop, pager.stop - pager.start, without=hidden)
    return pager, [transcript.Entry(record, events.decode(record)) for record in reversed(records)]
