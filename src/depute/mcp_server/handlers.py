"""Carries out the MCP tools. `BackgroundRuns` blocks, so it is called in threads."""

import asyncio
import time
from asyncio import to_thread
from functools import cache
from pathlib import Path

from depute.errors import UsageError
from depute.journal.records import Gate
from depute.mcp_server import summaries, tools
from depute.mcp_server.elicitation import Person, Unreachable
from depute.mcp_server.form import Form
from depute.pipeline.state.request import WorkOptions
from depute.runtime import gates
from depute.steering.background import BackgroundRuns
from depute.steering.run_ref import RunRef
from depute.workspace.location import locate

_POLL_SECONDS = 0.25
_PROGRESS_SECONDS = 5

_background_at = cache(BackgroundRuns)


class _Closed(Exception):
    """The gate is no longer open. The message says why."""


async def carry_out(call: tools.Call, folder: Path, person: Person) -> str:
    # Located each time, because the folder may become a repository while the client is up.
    background, preface = _background_at(await to_thread(locate, folder)), ""
    match call:
        case tools.Start():
            target = await to_thread(
                background.start, WorkOptions(text=call.request.strip().removeprefix("[WORK]").strip())
            )
        case tools.Status():
            if not call.run:
                return summaries.of_all(await to_thread(background.statuses))
            target = await to_thread(background.target, call.run)
        case tools.Wait():
            target = await to_thread(background.target, call.run)
            await _wait(target, call.seconds, person)
        case tools.Answer():
            target = await to_thread(background.target, call.run)
            try:
                return await _put(background, target, call.gate, person)
            except _Closed as closed:
                preface = f"{closed}\n"
        case tools.Cancel():
            target = await to_thread(background.cancel, call.run)
        case tools.Resume():
            target = await to_thread(background.target, call.run)
            if target.kind != "work":  # A script is read afresh, and the client's model may have edited it.
                raise UsageError(f"{target.id} is not a work. The user can run `depute resume {target.id}`.")
            target = await to_thread(background.resume, call.run)
    return preface + await to_thread(summaries.of_run, target)


async def _wait(target: RunRef, seconds: float, person: Person) -> None:
    began, told, told_at = time.monotonic(), "", 0.0
    while True:
        status, waited = await to_thread(lambda: target.status), time.monotonic() - began
        if status.gates or status.run.state != "running" or waited >= seconds:
            return
        line = summaries.progress(status)
        if line != told or waited - told_at >= _PROGRESS_SECONDS:
            await person.tell(waited, seconds, line)
            told, told_at = line, waited
        await asyncio.sleep(_POLL_SECONDS)


async def _put(background: BackgroundRuns, target: RunRef, wanted: str, person: Person) -> str:
    """Ask the person, and again if the gate's text changed meanwhile. Record their reply to what it now says."""
    shown, answer = None, None
    while (form := await to_thread(_form, target, wanted)) != shown:
        try:
            shown, answer = form, await form.put_to(person)
        except Unreachable:
            return summaries.left_open(target.id, form.gate, "This client cannot put a question to the user.")
    gate = form.gate
    if answer is None:
        return summaries.left_open(target.id, gate, "The user gave no answer, or the client did not ask them.")
    await to_thread(background.answer, target.id, gate.id, lambda _: answer, form.stamp)
    verb = "answered" if gate.decision else "approved" if answer.approved else "rejected"
    return f"The user {verb} {gate.id}.\n{await to_thread(summaries.of_run, target)}"


def _form(target: RunRef, wanted: str) -> Form:
    for gate in target.journal.gates(target.id):
        if gates.is_named(gate, wanted) and gate.state != "open":
            raise _Closed(_why_closed(gate))
    return Form.of(target, gates.pick(target.journal, target.id, wanted))


def _why_closed(gate: Gate) -> str:
    if gate.answer is None:
        return f"{gate.id} has been withdrawn, and nothing was recorded."
    return f"{gate.id} has already been answered elsewhere. The first answer stands, and nothing more was recorded."
