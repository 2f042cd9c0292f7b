"""A thread's events as a model's messages, and a model's response as an event."""

import json
from collections.abc import Sequence

from pydantic import TypeAdapter
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from depute.engines.api.compaction import CHARACTERS_A_TOKEN
from depute.engines.engine import RESULT_TOOL
from depute.journal.events import Call, Event, Message, Reply, Restarted, ThreadEnded, ToolResult
from depute.journal.records import Json, Usage
from depute.text import storable

_RESPONSE = TypeAdapter(ModelResponse)

# Looking in vain goes through the whole price list, and would for every request.
_UNPRICED: set[tuple[str | None, str | None]] = set()


class Transcript:
    """Follows a history as it grows, so that a turn costs the same however long the thread is."""

    def __init__(self, prompt: str) -> None:
        self.reply: Reply | None = None
        """The model's last reply, unless the thread has been compacted since."""
        self.cut_off = False
        """Whether the thread was ended before that reply's calls were over. They are not taken up again."""
        self.told: list[str] = []
        """What the thread has been told since that reply."""
        self._settled: list[ModelMessage] = []
        self._opening: list[ModelRequestPart] = [SystemPromptPart(prompt)]
        self._calls: list[tuple[Call, ToolCallPart]] = []
        self._results: dict[str, str] = {}
        self._prompt = prompt
        self._instructions: list[str] = []
        self._unsent = 0
        self._seen = 0

    @property
    def tokens(self) -> int:
        """The size of the next request: what the provider last counted, and an estimate of what has come since."""
        counted = self.reply.usage.input_tokens + self.reply.usage.output_tokens if self.reply else 0
        return counted + self._unsent // CHARACTERS_A_TOKEN

    def follow(self, history: Sequence[Event]) -> None:
        self._seen = self._seen or max((n for n, e in enumerate(history) if isinstance(e, Restarted)), default=0)
        for event in history[self._seen :]:
            match event:
                case ThreadEnded():
                    self.cut_off = True
                case Message():
                    self.told.append(event.text)
                    self._instructions += [event.text] if event.key or not self._instructions else []
                    self._unsent += len(event.text)
                case ToolResult():
                    self._results[event.call] = f"Error: {event.output}" if event.failed else event.output
                    self._unsent += len(event.output)
                case Reply(compacts=True):
                    self._restart(event.text)
                case Reply():
                    self._add(event)
                case _:
                    pass
        self._seen = len(history)

    def messages(self) -> list[ModelMessage]:
        # Every call needs an answer: also one that submitted a result, or that a cancel cut off.
        answers = [
            ToolReturnPart(part.tool_name, self._results.get(call.id, _unanswered(call)), part.tool_call_id)
            for call, part in self._calls
        ]
        return [*self._settled, ModelRequest([*self._opening, *answers, *map(UserPromptPart, self.told)])]

    def _add(self, reply: Reply) -> None:
        response = _RESPONSE.validate_python(reply.native)
        self._settled = [*self.messages(), response]
        self._calls = list(zip(reply.calls, response.tool_calls, strict=True))
        self._opening, self._results, self.told, self._unsent = [], {}, [], 0
        self.reply = reply
        self.cut_off = False

    def _restart(self, notes: str) -> None:
        kept = dict.fromkeys([self._instructions[0], self._instructions[-1]])
        resumed = f"Your history grew too long, and these are your notes on it. Carry on from them.\n\n{notes}"
        self.told = [*(text for text in kept if text not in self.told), resumed, *self.told]
        self._opening, self._settled, self._calls, self._unsent = [SystemPromptPart(self._prompt)], [], [], 0
        self.reply = None


def _unanswered(call: Call) -> str:
    return "Received." if call.name == RESULT_TOOL else "Error: this call was cut off, and may have partly run."


def reply_from(response: ModelResponse, position: int, seconds: float) -> Reply:
    for part in response.parts:
        if isinstance(part, ToolCallPart):
            part.args = storable(part.args)
        elif isinstance(part, TextPart | ThinkingPart):
            part.content = storable(part.content)
    # Calls get ids of our own, because some servers repeat theirs.
    calls = [
        Call(id=f"{position}.{index}", name=part.tool_name, arguments=_arguments(part))
        for index, part in enumerate(response.tool_calls, 1)
    ]
    usage = Usage(1, response.usage.input_tokens, response.usage.output_tokens, _cost(response))
    native = _RESPONSE.dump_python(response, mode="json", exclude_none=True, exclude={"usage"})
    return Reply(text=response.text or "", calls=calls, usage=usage, seconds=seconds, native=native)


def _arguments(part: ToolCallPart) -> Json | str:
    if not isinstance(part.args, str):
        return part.args or {}
    try:
        arguments: Json = json.loads(part.args or "{}")
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()  # Refuses what could not be stored.
    except ValueError:
        return part.args
    return arguments if isinstance(arguments, dict) else part.args


def _cost(response: ModelResponse) -> float | None:
    if response.usage.cost is not None:
        return float(response.usage.cost)
    if (model := (response.provider_url, response.model_name)) in _UNPRICED:
        return None
    try:
        return float(response.cost().total_price)
    except LookupError:
        _UNPRICED.add(model)
        return None
    except ValueError:  # The provider reported no usage.
        return None
