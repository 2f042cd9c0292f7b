"""A turn: one execution of an agent program, from a message until it answers or depute stops it.

No process waits at a gate. depute stops the program, and tells it the call's result when its session is resumed.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from depute.concurrency import stop
from depute.engines import endings, recap
from depute.engines.endings import Outage
from depute.engines.engine import RESULT_TOOL, Conversation
from depute.engines.pricing import CHARACTERS_PER_TOKEN, Tariff, Tokens
from depute.engines.programs.session_state import SessionState
from depute.errors import Parked
from depute.journal.events import Call, Reply, SessionOpened, ToolRequested, ToolResult
from depute.journal.records import Json, Usage
from depute.masking import mask
from depute.text import one_line, storable, strip_controls
from depute.tools import ToolError
from depute.tools.arguments import call_of
from depute.tools.pictures import Illustrated
from depute.tools.tool import Output
from depute.workspace.processes import program
from depute.workspace.processes.program import Program
from depute.workspace.sandbox.path_rules import Bounds
from depute.workspace.secrets import secret_sources

RECEIVED = "Received. Your work is over: reply with one word."

GRACE_SECONDS = 0.5
"""How long a program with a blocked call must be silent before it is stopped.

The delay lets the program save its session and make the rest of its tool calls.
"""

_POLL_SECONDS = 0.1

# What a request is guessed to hold beyond the thread's own text: the tools' descriptions, and the model's reasoning.
_OVERHEAD_TOKENS, _THINKING_TOKENS = 2000, 500


class Turn:
    """One execution of an agent program. It starts the process, records what the program does, and stops it."""

    def __init__(
        self,
        thread: Conversation,
        session_state: SessionState,
        scratch: Path,
        bounds: Bounds,
        tariff: Tariff,
        silence: float,
    ) -> None:
        self.thread = thread
        self.tariff = tariff
        self.session = session_state.session
        self.totals = session_state.totals
        self._guessed = session_state.guessed
        self.message = session_state.message()
        self.pictures = session_state.pictures()
        self.scratch = scratch
        """A private folder that lasts as long as the turn."""
        self.bridge: list[str] = []
        """The command of depute's MCP server, if the program is given one."""
        self.bridged: list[str] = []
        """The names of the bridge's tools."""
        self._bounds = bounds.granting("write", [scratch])
        self._silence_limit = silence
        self._last_activity = time.monotonic()
        self._calls: set[asyncio.Task[None]] = set()
        self._active_calls = 0
        self._blocked_calls = 0
        self._halted: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()

    def write_file(self, name: str, content: str) -> Path:
        """Write a private file for the program, for content that other users could read on a command line."""
        (self.scratch / name).write_text(content, encoding="utf-8")
        return self.scratch / name

    @asynccontextmanager
    async def start(self, argv: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Program]:
        """Start the program in the thread's folder, inside the sandbox if there is one."""
        shell = self.thread.shell
        with ExitStack() as stack:
            if shell.sandbox:
                # The program needs the network to reach its model.
                entry = stack.enter_context(replace(shell.sandbox, network=True).namespaces())
                argv = [*entry, *shell.sandbox.around(argv, shell.folder, self._bounds)]
            async with program.running(argv, shell.folder, env, self.thread.process_records) as running:
                yield running

    def note_activity(self) -> None:
        """Restart the timer that detects a silent program."""
        self._last_activity = time.monotonic()

    async def events(self, running: Program, message: str) -> AsyncIterator[Json]:
        """Send a message on standard input, and yield each JSON object that the program prints."""
        running.input.write(message.encode())
        running.input.close()
        async for line in running.output:
            self.note_activity()
            with suppress(ValueError, RecursionError):
                if isinstance(event := json.loads(line.decode(errors="replace")), dict):
                    yield storable(event)

    async def wait_for_exit(self, running: Program) -> None:
        """Wait briefly for a program that has answered to save its session and exit. A hung program is ended later."""
        self._active_calls += 1
        with suppress(TimeoutError):
            await asyncio.wait_for(running.process.wait(), 3)

    async def record_session(self, session: str | None) -> None:
        """Record the program's session id. None means that the session is lost, so the next turn gets a recap."""
        await self.thread.record(SessionOpened(session=session))

    async def record_reply(
        self, text: str, calls: Sequence[Call], usage: Usage, stop_reason: str | None = None, totals: Json | None = None
    ) -> None:
        ending = endings.of_reply(stop_reason, text, bool(calls))
        reply = Reply(text=self.clean(text), calls=list(calls), usage=usage, ending=ending, native=totals)
        await self.thread.record_reply(reply)

    async def record_uncounted_reply(self, text: str, calls: Sequence[Call], stop_reason: str | None = None) -> None:
        """Record a reply whose tokens the program does not report yet. Its cost is guessed, so that the limit binds."""
        sent = (len(self.thread.prompt) + recap.size(self.thread.history)) // CHARACTERS_PER_TOKEN
        received = len(f"{text}{calls}") // CHARACTERS_PER_TOKEN
        usage = self.tariff.estimate(Tokens(sent + _OVERHEAD_TOKENS, received + _THINKING_TOKENS, cached=sent))
        self._guessed += usage
        await self.record_reply(text, calls, usage, stop_reason)

    async def record_last_reply(self, text: str, tokens: Tokens, totals: Json) -> None:
        """Record the reply that ends a turn, with the tokens since the last report. Their cost replaces the guesses."""
        usage, guessed = self.tariff.usage(tokens), self._guessed
        if usage.cost_usd is not None:
            corrected = usage.cost_usd - (guessed.cost_usd or 0)
            estimated = 1 if usage.estimated_requests else -guessed.estimated_requests
            usage = replace(usage, cost_usd=corrected, estimated_requests=estimated)
        await self.record_reply(text, [], usage, totals=totals)

    async def record_tool_result(self, call: str, name: str, output: str, failed: bool) -> None:
        """Record the result of one of the program's native tools, and stop the program here if the thread must halt."""
        shown = self.thread.shell.presentable(self.clean(output))
        await self.thread.record(ToolResult(call=call, name=name, output=shown, failed=failed))
        if self.thread.must_halt and not self._active_calls and not self._halted.done():
            self._halted.set_result(None)

    async def call(self, name: str, arguments: Json) -> Output:
        """Run one of depute's tools for the program."""
        self.note_activity()
        call = await self._record_request(name, arguments)
        if name == RESULT_TOOL and not call.problem:
            return RECEIVED
        self._calls.add(task := asyncio.create_task(self._run_call(call)))
        await asyncio.wait([task])
        results = (event for event in reversed(self.thread.history) if isinstance(event, ToolResult))
        result = next((each for each in results if each.call == call.id), None)
        if result is None or self.thread.must_halt:
            await self._block_call()
        if result.failed:
            raise ToolError(result.output)
        return Illustrated(result.output, result.pictures) if result.pictures else result.output

    async def take_over(self, name: str, arguments: Json) -> NoReturn:
        """Record a native tool call that needs approval, and stop the program. depute runs the call once approved."""
        await self._record_request(name, arguments)
        await self._block_call()

    async def supervise(self, program_run: Awaitable[str | None], *, is_watched: bool) -> str | None:
        """Wait for the program's final text. Return None if the program was stopped and must be resumed.

        A program that `is_watched` is stopped for a person's message after a tool call, and any other at once.
        """
        program_task = asyncio.ensure_future(program_run)
        try:
            while True:
                await asyncio.wait(
                    [program_task, self._halted], timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                for call in [call for call in self._calls if call.done()]:
                    self._calls.remove(call)
                    call.result()
                quiet = 0 if self._active_calls else time.monotonic() - self._last_activity
                if program_task.done():
                    return program_task.result()
                if self._halted.done() or (self._blocked_calls and quiet > GRACE_SECONDS):
                    return None
                if not is_watched and self.thread.has_unread:
                    return None
                if quiet > self._silence_limit:
                    raise Outage("broken", f"it said nothing for {self._silence_limit:g} s")
        finally:
            await stop(program_task, *self._calls)

    def clean(self, text: str) -> str:
        """Mask the secrets in a program's text, including a login token that it has just renewed."""
        secret_sources.learn_logins()
        return mask(storable(text))

    def crash_error(self, running: Program, detail: str = "") -> Outage:
        """Build the `Outage` for a program that ended without a result, quoting `detail` or else its stderr."""
        reason = one_line(strip_controls(self.clean(detail or running.complaints())), 400)
        return Outage("broken", f"it ended without a result: {reason}" if reason else "it ended without a result")

    async def _record_request(self, name: str, arguments: Json) -> Call:
        call = call_of(str(len(self.thread.history)), name, arguments)
        await self.thread.record(ToolRequested(call=call))
        return call

    async def _run_call(self, call: Call) -> None:
        """Run a tool call. If it parks, retry it when its gate is answered, as long as the program still runs."""
        while True:
            self._active_calls += 1
            try:
                return await self.thread.call([call])
            except Parked as parked:
                gates = parked.gates
            finally:
                self._active_calls -= 1
                self.note_activity()
            self._blocked_calls += 1
            while self.thread.still_open(gates):
                await asyncio.sleep(2 * _POLL_SECONDS)
            self._blocked_calls -= 1

    async def _block_call(self) -> NoReturn:
        """Leave the program's call unanswered, so that `supervise` stops the program."""
        self._blocked_calls += 1
        self.note_activity()
        await asyncio.Future()
        raise AssertionError("a held call ends only by being cancelled")
