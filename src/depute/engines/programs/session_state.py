"""Where a program's conversation stands, folded from its thread's events, and so what it must be told next."""

import json
from collections.abc import Sequence

from depute.engines import recap
from depute.engines.engine import RESULT_TOOL
from depute.journal import events
from depute.journal.events import Call, Event, ToolResult
from depute.journal.records import Json

_INTERRUPTED = (
    "You were interrupted. A command that was running may have partly run: look before you repeat it. Carry on."
)


class Ledger:
    def __init__(self, history: Sequence[Event]) -> None:
        self.session: str | None = None
        """The program's own id for the conversation, once there is something in it to resume."""
        self.totals: Json = {}
        """The usage that the program last reported for the whole session."""
        self.answer: Json | str | None = None
        self._history = history
        self._opened: str | None = None
        self._told: list[str] = []
        # The latest calls that were under way together. The program may have been stopped before it kept their results.
        self._calls: dict[str, tuple[Call, ToolResult | None]] = {}
        for event in recap.latest(history):
            self._take(event)

    @property
    def pending(self) -> list[Call]:
        return [call for call, result in self._calls.values() if result is None]

    def message(self) -> str:
        if self.session is None:
            return recap.briefing(self._history)
        results = [_reported(call, result) for call, result in self._calls.values() if result]
        if results:
            results = ["You were paused while these calls were under way. They are over: don't repeat them.", *results]
        return "\n\n".join([*results, *self._told]) or _INTERRUPTED

    def _take(self, event: Event) -> None:
        match event:
            case events.SessionOpened() if event.session != self._opened:
                self._opened, self.session, self.totals = event.session, None, {}
            case events.Message():
                self._told.append(event.text)
                self.answer = None
            case events.Reply():
                self.session, self.totals, self._told = self._opened, event.native or self.totals, []
            case events.ToolRequested(call=Call(name=name)) if name == RESULT_TOOL:
                self.answer = event.call.arguments
            case events.ToolRequested():
                self._calls = (self._calls if self.pending else {}) | {event.call.id: (event.call, None)}
            case ToolResult() if event.call in self._calls:
                self._calls[event.call] = (self._calls[event.call][0], event)
            case events.TurnEnded():
                self.answer, self._calls = event.text if self.answer is None else self.answer, {}
            case events.ThreadEnded():
                self._calls = {}
            case _:
                pass


def _reported(call: Call, result: ToolResult) -> str:
    outcome = "failed" if result.failed else "returned"
    return f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)[:500]}) {outcome}:\n{result.output}"
