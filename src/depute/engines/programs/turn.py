"""One run of a program, from a message to its answer, or to the moment when depute stops it.

No process waits at a gate. The program is stopped, and is told the call's result when its conversation is resumed.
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
from depute.engines.engine import RESULT_TOOL, Conversation, Outage
from depute.engines.programs.session_state import Ledger
from depute.errors import Parked
from depute.journal.events import Call, Reply, SessionOpened, ToolRequested, ToolResult
from depute.journal.records import Json, Usage
from depute.masking import mask
from depute.text import one_line, storable, strip_controls
from depute.tools import ToolError
from depute.workspace.processes import program
from depute.workspace.processes.program import Program
from depute.workspace.sandbox.path_rules import Bounds
from depute.workspace.secrets import secret_sources

RECEIVED = "Received. Your work is over: reply with one word."

GRACE_SECONDS = 0.5
"""Before a program is stopped, it has this long to save its conversation and to make the rest of its turn's calls."""

_TICK = 0.1


class Turn:
    def __init__(self, thread: Conversation, ledger: Ledger, scratch: Path, bounds: Bounds, silence: float) -> None:
        self.thread = thread
        self.session = ledger.session
        self.totals = ledger.totals
        self.message = ledger.message()
        self.scratch = scratch
        """A private folder that lasts as long as the turn."""
        self.bridge: list[str] = []
        """The command of depute's MCP server, if the program is given one."""
        self.bridged: list[str] = []
        """The names of that server's tools."""
        self._bounds = bounds.granting("write", [scratch])
        self._silence = silence
        self._last_sign = time.monotonic()
        self._calls: set[asyncio.Task[None]] = set()
        self._busy = 0
        self._held = 0
        self._halted: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()

    def file(self, name: str, content: str) -> Path:
        """For what must stay out of the command line, where every user of the machine can read it."""
        (self.scratch / name).write_text(content, encoding="utf-8")
        return self.scratch / name

    @asynccontextmanager
    async def start(self, argv: Sequence[str], env: Mapping[str, str]) -> AsyncIterator[Program]:
        shell = self.thread.shell
        with ExitStack() as stack:
            if shell.sandbox:
                entry = stack.enter_context(replace(shell.sandbox, network=True).namespaces())  # For its model.
                argv = [*entry, *shell.sandbox.around(argv, shell.folder, self._bounds)]
            async with program.running(argv, shell.folder, env, self.thread.process_records) as running:
                yield running

    def is_alive(self) -> None:
        self._last_sign = time.monotonic()

    async def events(self, running: Program) -> AsyncIterator[Json]:
        """Give the message on standard input, and yield the JSON lines that come back."""
        running.input.write(self.message.encode())
        running.input.close()
        async for line in running.output:
            self.is_alive()
            with suppress(ValueError):
                if isinstance(event := json.loads(line.decode(errors="replace")), dict):
                    yield storable(event)

    async def let_finish(self, running: Program) -> None:
        """Give a program that has answered a moment to save its conversation. One that hangs is then ended."""
        self._busy += 1
        with suppress(TimeoutError):
            await asyncio.wait_for(running.process.wait(), 3)

    async def opened(self, session: str | None) -> None:
        """None says that the program has lost the conversation, so that the next turn starts from a recap."""
        await self.thread.record(SessionOpened(session=session))

    async def replied(self, text: str, calls: Sequence[Call], usage: Usage, totals: Json | None = None) -> None:
        await self.thread.record_reply(Reply(text=self.clean(text), calls=list(calls), usage=usage, native=totals))

    async def returned(self, call: str, name: str, output: str, failed: bool) -> None:
        """Record the result of one of the program's own tools. Between tools is where a program can be halted."""
        shown = self.thread.shell.presentable(self.clean(output))
        await self.thread.record(ToolResult(call=call, name=name, output=shown, failed=failed))
        if self.thread.must_halt and not self._busy and not self._halted.done():
            self._halted.set_result(None)

    async def call(self, name: str, arguments: Json) -> str:
        """Run one of depute's tools for the program."""
        self.is_alive()
        call = await self._request(name, arguments)
        if name == RESULT_TOOL:
            return RECEIVED
        self._calls.add(settling := asyncio.create_task(self._settle(call)))
        await asyncio.wait([settling])
        result = next(
            (e for e in reversed(self.thread.history) if isinstance(e, ToolResult) and e.call == call.id), None
        )
        if result is None or self.thread.must_halt:
            await self._hold()
        if result.failed:
            raise ToolError(result.output)
        return result.output

    async def take_over(self, name: str, arguments: Json) -> NoReturn:
        """The program asks leave to use a tool of its own. depute makes that very call instead, once it is approved."""
        await self._request(name, arguments)
        await self._hold()

    async def supervise(self, talk: Awaitable[str | None]) -> str | None:
        """The program's last words, or None if it was stopped and must be resumed."""
        talking = asyncio.ensure_future(talk)
        try:
            while True:
                await asyncio.wait([talking, self._halted], timeout=_TICK, return_when=asyncio.FIRST_COMPLETED)
                for call in [call for call in self._calls if call.done()]:
                    self._calls.remove(call)
                    call.result()
                quiet = 0 if self._busy else time.monotonic() - self._last_sign
                if talking.done():
                    return talking.result()
                if self._halted.done() or (self._held and quiet > GRACE_SECONDS):
                    return None
                if quiet > self._silence:
                    raise Outage("broken", f"it said nothing for {self._silence:g} s")
        finally:
            await stop(talking, *self._calls)

    def clean(self, text: str) -> str:
        secret_sources.learn_logins()
        return mask(storable(text))

    def crashed(self, running: Program, said: str = "") -> Outage:
        words = one_line(strip_controls(self.clean(said or running.complaints())), 400)
        return Outage("broken", "it ended without a result" + f": {words}" * bool(words))

    async def _request(self, name: str, arguments: Json) -> Call:
        call = Call(id=str(len(self.thread.history)), name=name, arguments=arguments)
        await self.thread.record(ToolRequested(call=call))
        return call

    async def _settle(self, call: Call) -> None:
        """A call that parks is tried again if its gate is answered while other calls keep the program alive."""
        while True:
            self._busy += 1
            try:
                return await self.thread.call([call])
            except Parked as parked:
                gates = parked.gates
            finally:
                self._busy -= 1
                self.is_alive()
            self._held += 1
            while self.thread.still_open(gates):
                await asyncio.sleep(2 * _TICK)
            self._held -= 1

    async def _hold(self) -> NoReturn:
        self._held += 1
        self.is_alive()
        await asyncio.Future()
        raise AssertionError("a held call ends only by being cancelled")
