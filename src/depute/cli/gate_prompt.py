"""Asking a gate on the spot, while the tasks that don't need it carry on."""

import asyncio
import os
import select
import sys
from pathlib import Path

from depute.cli import report
from depute.cli.display import Display
from depute.cli.terminal import dim, echo, shortened, styled
from depute.errors import UsageError
from depute.journal.records import Answer, Gate
from depute.runtime import gates
from depute.steering import dispatch
from depute.steering.gate_view import GateView
from depute.steering.run_ref import RunRef


class _Later(Exception):
    """The person will not answer now, or someone else already has."""


class Prompt:
    """Asks a run's open gates in the terminal, one at a time."""

    def __init__(self, target: RunRef, display: Display) -> None:
        self._target = target
        self._display = display
        self._queue: asyncio.Queue[Gate] = asyncio.Queue()
        self._offered: set[str] = set()
        self.serving = asyncio.create_task(self._serve())

    def offer(self, gate: Gate) -> None:
        if gate.id not in self._offered:
            self._offered.add(gate.id)
            self._queue.put_nowait(gate)

    async def _serve(self) -> None:
        while True:
            gate = await self._queue.get()
            if self._is_open(gate):
                with self._display.hidden():
                    await self._ask(gate)
            if not self._is_open(gate):
                self._offered.remove(gate.id)  # A gate that was withdrawn may be opened again.
            self._queue.task_done()

    async def one_is_answered(self, waiting: set[str]) -> bool:
        """Wait until one of these gates is answered, or the person has put them all off."""
        all_asked = asyncio.ensure_future(self._queue.join())
        try:
            while not any(gate.id in waiting for gate in self._target.journal.gates(self._target.id, "answered")):
                if self.serving.done():
                    self.serving.result()
                if all_asked.done():
                    return False
                await asyncio.sleep(0.05)
            return True
        finally:
            all_asked.cancel()

    async def _ask(self, gate: Gate) -> None:
        while _has_input() and os.read(sys.stdin.fileno(), 65536):
            pass  # Discard what was typed before the gate was shown.
        echo(f"\n{report.gate_text(gate)}", err=True)
        folder = self._target.status.run.summary.documents
        if document := GateView(gate).document:
            advice = "You may edit it before you approve" if gate.question.kind == "requirement" else "All of it"
            echo(dim(f"  {advice}: {shortened(Path(folder or '', document))}"), err=True)
        while True:
            try:
                answer = await (self._choice(gate) if gate.question.kind == "decision" else self._verdict(gate))
                return dispatch.record(self._target, gate, answer)
            except UsageError as problem:
                echo(str(problem), err=True)
            except _Later:
                return None

    async def _verdict(self, gate: Gate) -> Answer:
        word, _, note = (await self._read(gate, "[a]pprove, [r]eject, or [l]ater? ")).partition(" ")
        if word.lower() in ("a", "approve", "y", "yes") and not note:
            return gates.approval(gate)
        if word.lower() in ("r", "reject", "n", "no") and gate.question.revision:
            return gates.rejection(note or "Dropped.")
        if word.lower() in ("r", "reject", "n", "no"):
            return gates.rejection(note or await self._read(gate, "What should change? "))
        raise UsageError("Type a, r or l.")

    async def _choice(self, gate: Gate) -> Answer:
        said = await self._read(gate, "A number, your own words, or [l]ater? ")
        if gates.choice(gate, said).chosen in gate.question.takes_note:
            return gates.choice(gate, said, await self._read(gate, "A hint, if you have one: "))
        return gates.choice(gate, said)

    async def _read(self, gate: Gate, question: str) -> str:
        echo(styled(question, "bold"), err=True, end="")
        while not _has_input():
            if not self._is_open(gate):
                echo(f"\n{gate.id} no longer waits for you.", err=True)
                raise _Later
            await asyncio.sleep(0.1)
        line = os.read(sys.stdin.fileno(), 65536).decode(errors="replace")
        if not line:
            echo("", err=True)  # Ctrl-D leaves the cursor behind the question.
        if not line or line.strip().lower() in ("l", "later"):
            raise _Later
        return line.strip()

    def _is_open(self, gate: Gate) -> bool:
        return gate.id in {each.id for each in self._target.journal.gates(self._target.id, "open")}


def _has_input() -> bool:
    return bool(select.select([sys.stdin], [], [], 0)[0])
