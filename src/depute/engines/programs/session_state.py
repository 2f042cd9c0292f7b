"""Works out from a thread's events the state of its agent program's session."""

import json
from collections.abc import Sequence

from depute.engines import recap
from depute.engines.engine import RESULT_TOOL
from depute.journal import events
from depute.journal.events import Call, Event, ToolResult
from depute.journal.records import Json, Usage

_INTERRUPTED = (
    "You were interrupted. A command that was running may have partly run: look before you repeat it. Carry on."
)


class SessionState:
    """The state of an agent program's session: its id, its unfinished tool calls, and any answer that it has given."""

    def __init__(self, history: Sequence[Event]) -> None:
        self.session: str | None = None
        """The program's id for the session, or None until the session has a reply and so can be resumed."""
        self.totals: Json = {}
        """The usage that the program last reported for the whole session."""
        self.guessed = Usage()
        """The usage of the replies since that report, which is a guess."""
        self.answer: Json | str | None = None
        self._history = history
        self._opened_session: str | None = None
        self._new_messages: list[events.Message] = []
        self._is_mid_turn = False
        # The latest group of concurrent calls. The program may have been stopped before it saved their results.
        self._calls: dict[str, tuple[Call, ToolResult | None]] = {}
        for event in recap.current_events(history):
            self._apply(event)

    @property
    def pending(self) -> list[Call]:
        """The tool calls that the program requested and that have no result yet."""
        return [call for call, result in self._calls.values() if result is None]

    def message(self) -> str:
        """Write the message for the next turn: a recap for a new session, or else what the program has missed."""
        if self.session is None:
            return recap.briefing(self._history)
        results = [_describe_result(call, result) for call, result in self._calls.values() if result]
        if results:
            results = ["You were paused while these calls were under way. They are over: don't repeat them.", *results]
        elif self._is_mid_turn and any(message.relayed for message in self._new_messages):
            results = [_INTERRUPTED]
        return "\n\n".join([*results, *(message.text for message in self._new_messages)]) or _INTERRUPTED

    def pictures(self) -> list[events.Picture]:
        """The pictures that go with `message`."""
        if self.session is None:
            return recap.pictures([event for event in self._history if not isinstance(event, ToolResult)])
        return [each for _, result in self._calls.values() if result for each in result.pictures]

    def _apply(self, event: Event) -> None:
        match event:
            case events.SessionOpened() if event.session != self._opened_session:
                self._opened_session, self.session, self.totals, self.guessed = event.session, None, {}, Usage()
            case events.Message():
                self._new_messages.append(event)
                self.answer = None
            case events.Reply():
                self.session = self._opened_session
                self.totals = event.native or self.totals
                self.guessed = self.guessed + event.usage if event.native is None else Usage()
                self._new_messages, self._is_mid_turn = [], bool(event.calls)
            case events.ToolRequested(call=Call(name=name, problem="")) if name == RESULT_TOOL:
                self.answer = event.call.arguments
            case events.ToolRequested():
                self._add_call(event.call)
            case ToolResult() if event.call in self._calls:
                self._calls[event.call] = (self._calls[event.call][0], event)
            case events.TurnEnded():
                if self.answer is None:
                    self.answer = event.text
                self._calls = {}
            case events.ThreadEnded():
                self._calls = {}
            case _:
                pass

    def _add_call(self, call: Call) -> None:
        if not self.pending:
            self._calls = {}
        self._calls[call.id] = (call, None)


def _describe_result(call: Call, result: ToolResult) -> str:
    outcome = "failed" if result.failed else "returned"
    return f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)[:500]}) {outcome}:\n{result.output}"
