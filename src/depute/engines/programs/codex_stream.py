"""Translates Codex's stream of JSON events into a thread's events."""

import re

from depute.engines import endings
from depute.engines.pricing import Tokens
from depute.engines.programs import bridge
from depute.engines.programs.turn import Turn
from depute.journal.events import Call
from depute.journal.records import Json, Usage
from depute.tools.arguments import call_of

LOGIN_ADVICE = "Run `codex login`, or export a valid key."
_TOTALS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_TRIES_TO_RECONNECT = 6


class EventRecorder:
    """Records the events of one Codex turn in the thread.

    Codex doesn't report its requests, so each tool call counts as one request, and so does the end of the turn.
    """

    def __init__(self, turn: Turn, engine: str) -> None:
        self._turn = turn
        self._engine = engine
        self._text = ""
        """The model's latest words, which are recorded with the call or the ending that follows them."""
        self._recorded_calls: set[str] = set()
        self._errors = 0

    async def handle(self, event: Json) -> str | None:
        """Record an event. Return the turn's final text if the event ends the turn."""
        match event:
            case {"type": "thread.started", "thread_id": session}:
                await self._turn.record_session(session)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                if self._text.strip():
                    await self._turn.record_reply(self._text, [], Usage())
                self._text = text
            case {"type": "item.started" | "item.completed", "item": item} if call := _as_call(item):
                await self._record_call(call, item, finished=event["type"] == "item.completed")
            case {"type": "turn.completed", "usage": totals}:
                # Codex's totals include the session's earlier turns.
                added = (max(totals.get(name, 0) - self._turn.totals.get(name, 0), 0) for name in _TOTALS)
                await self._turn.record_last_reply(self._text, Tokens(*added), totals)
                return self._text
            case {"type": "turn.failed", "error": {"message": message}}:
                if not (incomplete := re.search(r"Incomplete response returned, reason: (\w+)", message)):
                    raise endings.of_error(self._engine, message, LOGIN_ADVICE)
                stop_reason = incomplete[1] if incomplete[1] == "content_filter" else "incomplete"
                await self._turn.record_uncounted_reply(self._text, [], stop_reason)
                return self._text
            case {"type": "error", "message": message}:
                self._errors += 1
                if self._errors > _TRIES_TO_RECONNECT:  # Some versions of Codex retry for ever.
                    raise endings.of_error(self._engine, message, LOGIN_ADVICE)
            case _:
                pass
        return None

    async def _record_call(self, call: Call, item: Json, finished: bool) -> None:
        self._errors = 0
        if call.id not in self._recorded_calls:
            self._recorded_calls.add(call.id)
            text, self._text = self._text, ""
            await self._turn.record_uncounted_reply(text, [call])
        if finished and item.get("server") != bridge.NAME:
            failed = item.get("status") != "completed"
            output = item.get("aggregated_output") or item.get("status", "")
            await self._turn.record_tool_result(call.id, call.name, output, failed)


def _as_call(item: Json) -> Call | None:
    match item:
        case {"type": "command_execution"}:
            return Call(id=item["id"], name="Bash", arguments={"command": item["command"]})
        case {"type": "file_change"}:
            return Call(id=item["id"], name="apply_patch", arguments={"changes": item["changes"], "id": item["id"]})
        case {"type": "mcp_tool_call"}:
            return call_of(item["id"], item["tool"], item.get("arguments") or {})
        case _:
            return None
