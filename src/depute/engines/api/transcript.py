"""Converts a thread's events to the messages that its model is sent."""

from collections.abc import Sequence

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from depute.engines.api.replies import RESPONSE
from depute.engines.engine import RESULT_TOOL
from depute.engines.pricing import CHARACTERS_PER_TOKEN
from depute.journal.events import Call, Event, Message, Picture, Reply, Restarted, ThreadEnded, ToolResult
from depute.tools import pictures

NO_REPLY = "(No reply.)"
"""Stands for a blank or refused reply, because providers refuse a history that has a blank turn."""


_Content = str | list[str | BinaryContent]


class Transcript:
    """The messages to send to a model, built from a thread's events.

    Each event is read once, so a turn costs the same however long the thread is.
    """

    def __init__(self, prompt: str) -> None:
        self.reply: Reply | None = None
        """The model's last reply, unless the thread has been compacted since."""
        self.has_ended = False
        """Whether the thread was ended after `reply`. That reply's unfinished tool calls are not run again."""
        self.new_messages: list[_Content] = []
        """The messages that the thread has received since `reply`."""
        self.call_ids: set[str] = set()
        """The provider's ids of all the thread's tool calls."""
        self._sent_messages: list[ModelMessage] = []
        self._system_parts: list[ModelRequestPart] = [SystemPromptPart(prompt)]
        self._calls: list[tuple[Call, ToolCallPart]] = []
        self._results: dict[str, _Content] = {}
        self._prompt = prompt
        self._instructions: list[_Content] = []
        self._relayed: list[_Content] = []
        self._unsent_characters = 0
        self._events_read = 0

    @property
    def tokens(self) -> int:
        """The size of the next request: the provider's last count, plus an estimate for the text added since."""
        counted = self.reply.usage.input_tokens + self.reply.usage.output_tokens if self.reply else 0
        return counted + self._unsent_characters // CHARACTERS_PER_TOKEN

    def follow(self, history: Sequence[Event]) -> None:
        """Read the events that were added to the history since the last call."""
        if not self._events_read:
            restarts = (index for index, event in enumerate(history) if isinstance(event, Restarted))
            self._events_read = max(restarts, default=0)
        for event in history[self._events_read :]:
            match event:
                case ThreadEnded():
                    self.has_ended = True
                case Message():
                    self._add_message(event)
                case ToolResult():
                    output = f"Error: {event.output}" if event.failed else event.output
                    self._results[event.call] = _content(output, event.pictures)
                    self._unsent_characters += len(event.output)
                case Reply(compacts=True):
                    self._restart(event.text)
                case Reply(native=dict()):  # One without it is an unfinished piece of a compaction.
                    self._add_reply(event)
                case _:
                    pass
        self._events_read = len(history)

    def messages(self) -> list[ModelMessage]:
        """Build the full list of messages for the next request."""
        # Every tool call needs an answer, even a call that submitted the result or was cut off by a cancel.
        answers = [
            ToolReturnPart(part.tool_name, self._results.get(call.id, _unanswered(call)), part.tool_call_id)
            for call, part in self._calls
        ]
        return [
            *self._sent_messages,
            ModelRequest([*self._system_parts, *answers, *map(UserPromptPart, self.new_messages)]),
        ]

    def _add_message(self, message: Message) -> None:
        content = _content(message.text, message.pictures)
        self.new_messages.append(content)
        if message.key or not self._instructions:
            self._instructions.append(content)
        elif message.relayed:
            self._relayed.append(content)
        self._unsent_characters += len(message.text)

    def _add_reply(self, reply: Reply) -> None:
        response = RESPONSE.validate_python(reply.native)
        if reply.ending != "whole" and not (response.tool_calls or (response.text or "").strip()):
            response = ModelResponse([TextPart(NO_REPLY)])
        self.call_ids.update(part.tool_call_id for part in response.tool_calls)
        self._sent_messages = [*self.messages(), response]
        self._calls = list(zip(reply.calls, response.tool_calls, strict=True))
        self._system_parts, self._results, self.new_messages, self._unsent_characters = [], {}, [], 0
        self.reply = reply
        self.has_ended = False

    def _restart(self, notes: str) -> None:
        """Start again after a compaction, with the notes, the first and latest instructions and a person's messages."""
        kept = [self._instructions[0], *self._instructions[1:][-1:], *self._relayed]
        resumed = f"Your history grew too long, and these are your notes on it. Carry on from them.\n\n{notes}"
        self.new_messages = [*(text for text in kept if text not in self.new_messages), resumed, *self.new_messages]
        self._system_parts, self._sent_messages, self._calls, self._unsent_characters = (
            [SystemPromptPart(self._prompt)],
            [],
            [],
            0,
        )
        self.reply = None


def _content(text: str, shown: Sequence[Picture]) -> _Content:
    images = [BinaryContent(pictures.content(each), media_type=each.media_type) for each in shown]
    return [text, *images] if images else text


def _unanswered(call: Call) -> str:
    return "Received." if call.name == RESULT_TOOL else "Error: this call was cut off, and may have partly run."
