"""The views: the values that each page shows. Each view's template has the view's name."""

import asyncio
import math
from collections import Counter

from depute.errors import UsageError
from depute.journal.records import Json, ThreadRecord
from depute.pipeline.state import events
from depute.pipeline.state.request import Request
from depute.pipeline.state.role_results import SEVERITIES, Task
from depute.pipeline.state.task import attempt_label
from depute.steering import changes
from depute.steering.merging import Ends
from depute.steering.run_ref import RunRef
from depute.web import costs, diffs, edits, map_rows, remarks, standings, task_graph, transcript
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
        "statuses": RunRef.statuses(page.background.location, journal, pager.of(runs)) if journal else [],
        "pager": pager,
    }


def overview(page: PageContext) -> Json:
    target = page.target
    values = _frame(page) | {
        "edits": edits.at(page.background, [(target.id, gate) for gate in page.status.gates]),
        "steps": page.steps,
        "latest": _log(page, LATEST_EVENTS)["lines"],
    }
    if target.kind != "work":
        threads = _threads(page)
        return values | {"threads": threads, "tally": Counter(each.state for each in threads)}
    draft, planned = page.progress.revisions.draft, task_graph.in_order(_planned(page))
    unfinished = (n for n, each in enumerate(planned) if page.states[each.id] not in ("done", "removed", "skipped"))
    pager = Pager(len(planned), SHORT_PAGE, page.number("page") or next(unfinished, 0) // SHORT_PAGE + 1)
    return values | {
        "pager": pager,
        "request": Request.of(target.journal, target.id),
        "tally": Counter(page.states.values()),
        "fates": {effect.task.id: effect.fate for effect in draft.effects} if draft else {},
        "drawings": task_graph.draw_for_screens(pager.of(planned)),
    }


def tasks(page: PageContext) -> Json:
    found = [
        each for name, each in page.tasks.items() if page.is_found_in(name, each.task.title, each.task.description)
    ]
    pager = page.pager(len(found), LONG_PAGE)
    return _frame(page) | {"pager": pager, "shown": pager.of(found), "search": page.search}


def task(page: PageContext) -> Json:
    target, name = page.target, page.path["task"]
    if (each := page.tasks.get(name)) is None:
        raise UsageError(f'{target.id} has no task "{name}".')
    wanted = page.number("attempt")
    attempt = each.attempts[wanted - 1 if 0 < wanted <= len(each.attempts) else -1] if each.attempts else None
    label = attempt_label(name, attempt.number) if attempt else None
    saved = list(filter(None, [attempt.cleared or attempt.snapshot])) if attempt else []
    landed = [one.cleared for one in each.attempts if one.cleared and one.cleared.commit in each.commits]
    is_whole = bool(landed) and each.has_landed and attempt is each.attempts[-1]
    branch = Branch.of(target.location, target.id)
    return _frame(page) | {
        "steps": page.steps,
        "each": each,
        "attempt": attempt,
        "changes": {one.commit: diffs.of(branch, one.base, one.commit) for one in (landed if is_whole else saved)},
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


def merge(page: PageContext) -> Json:
    target, branch = page.target, Branch.of(page.target.location, page.target.id)
    base, tip = asyncio.run(changes.span(target, page.progress))
    diff, found = diffs.of(branch, base, tip), standings.of(page.progress)
    return _frame(page) | {
        "steps": page.steps,
        "ends": asyncio.run(Ends.of(target)),
        "standings": sorted(found, key=lambda each: each.state == "proven"),
        "tally": Counter(each.state for each in found),
        "warnings": remarks.warnings(target),
        "diff": diff,
        "remarks": remarks.placed(page.progress, diff, branch.git),
    }


def rows(page: PageContext) -> Json:
    found = [row for row in map_rows.of(page.target) if page.is_found_in(*row.fields.values(), row.result)]
    tally = Counter(row.state for row in found)
    wanted = state if (state := page.query.get("state", "")) in tally else ""
    chosen = [row for row in found if wanted in ("", row.state)]
    pager = page.pager(len(chosen), SHORT_PAGE)
    shown = {"pager": pager, "shown": pager.of(chosen), "search": page.search, "tally": tally, "wanted": wanted}
    return _frame(page) | shown


def timeline(page: PageContext) -> Json:
    target, wanted = page.target, page.query.get("state", "")
    threads = in_tree_order(_threads(page))
    tally = Counter(each.state for each in threads)
    wanted = wanted if wanted in tally else ""
    chosen = [each for each in threads if wanted in ("", each.state)]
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
    record = page.status.as_seen(journal.thread(run, page.path["thread"]))
    pager = page.pager(journal.count_events(run, thread=record.id, without=transcript.UNSHOWN), LONG_PAGE)
    records = journal.some_events(run, pager.start, LONG_PAGE + 1, thread=record.id, without=transcript.UNSHOWN)
    entries = transcript.entries(records[:LONG_PAGE])
    children = [each for each in _threads(page) if each.parent == record.id]
    transcript.link_children(entries, children, records[LONG_PAGE].time if records[LONG_PAGE:] else math.inf)
    return _frame(page) | {
        "steps": page.steps,
        "thread": record,
        "pager": pager,
        "entries": entries,
        "children": children,
    }


def cost(page: PageContext) -> Json:
    return _frame(page) | {"tables": costs.tables(page.target)}


def log(page: PageContext) -> Json:
    return _frame(page) | _log(page, LONG_PAGE, page.number("until"))


def _frame(page: PageContext) -> Json:
    """What every page of a run has."""
    values: Json = {"status": page.status, "run": page.status.run, "progress": None}
    if page.target.kind == "work":
        values |= {"progress": page.progress, "tasks": page.tasks, "states": page.states}
    return values


def _threads(page: PageContext) -> list[ThreadRecord]:
    return [page.status.as_seen(each) for each in page.target.journal.threads(page.target.id)]


def _planned(page: PageContext) -> list[Task]:
    """The work's tasks, as the draft has them if a draft awaits approval."""
    draft = page.progress.shown_draft
    drafted = {task.id: task for task in draft.tasks} if draft else {}
    return [drafted.get(name, each.task) for name, each in page.tasks.items()]


def _log(page: PageContext, size: int, until: int = 0) -> Json:
    """The lines of the run's log up to number `until`, newest first. Counted from the oldest, a page never slides."""
    journal, run, hidden = page.target.journal, page.target.id, events.detail_types()
    total = journal.count_events(run, without=hidden)
    until = min(until or total, total)
    start = max(until - size, 0)
    records = journal.some_events(run, start, until - start, without=hidden)
    lines = [transcript.Entry(record, events.decode(record)) for record in reversed(records)]
    return {"lines": lines, "start": start, "until": until, "total": total, "size": size}
