"""The whole of what a page shows only in part, as plain text: an event, a check's output, or a work's diff."""

import asyncio

from depute.errors import UsageError
from depute.journal import events
from depute.pipeline.state.events import decode
from depute.steering import changes
from depute.web.page_context import PageContext
from depute.web.rendering import as_text, fingerprint
from depute.workspace.git import Git, readable
from depute.workspace.processes.output import KEPT_BYTES, Outputs


def event(page: PageContext) -> str:
    target, seq = page.target, page.path["seq"]
    number = int(seq) if seq.isascii() and seq.isdecimal() and len(seq) < 10 else 0
    records = target.journal.some_events(target.id, number - 1, 1) if number else []
    if not records:
        raise UsageError(f'{target.id} has no event "{seq}".')
    match found := decode(records[0]):
        case events.ThreadEnded() if found.result:
            return as_text(found.result)
        case events.ToolResult():
            return Outputs(target.location.output_folder).whole(found.output)
        case _:
            return found.describe()


def check(page: PageContext) -> str:
    progress = page.progress
    attempts = [attempt for each in progress.tasks.values() for attempt in each.attempts]
    for result in [*progress.baseline, *progress.final, *(each for attempt in attempts for each in attempt.checks)]:
        if fingerprint(result.output) == page.path["check"]:
            return Outputs(page.target.location.output_folder).whole(result.output)
    raise UsageError(f"{page.target.id} has no such result of a check.")


def diff(page: PageContext) -> str:
    async def read() -> str:
        if not (arguments := (await changes.of(page.target)).arguments):
            return ""
        return (await Git(page.target.location.root).try_run(*arguments, most_bytes=KEPT_BYTES)).stdout

    page.target.require_work()
    return readable(asyncio.run(read()))
