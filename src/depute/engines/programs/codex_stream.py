"""Codex's stream of events, as a thread's."""

from depute.engines.programs import bridge, failures, pricing
from depute.engines.programs.turn import Turn
from depute.journal.events import Call
from depute.journal.records import Json, Usage

LOGIN = "Run `codex login`, or export a valid key."
_TOTALS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_TRIES_TO_RECONNECT = 6


class Listener:
    """Codex doesn't report its requests, so each tool call counts as one, and so does the end of a turn."""

    def __init__(self, turn: Turn, engine: str, billed_model: str | None) -> None:
        self.said = ""
        self._turn = turn
        self._engine = engine
        self._billed_model = billed_model
        self._begun: set[str] = set()
        self._errors = 0

    async def take(self, event: Json) -> None:
        match event:
            case {"type": "thread.started", "thread_id": session}:
                await self._turn.opened(session)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                self.said = text
                await self._turn.replied(text, [], Usage())
            case {"type": "item.started" | "item.completed", "item": item} if call := _as_call(item):
                await self._call(call, item, finished=event["type"] == "item.completed")
            case {"type": "turn.completed", "usage": totals}:
                # Its figures run on from the session's earlier turns.
                added = (max(totals.get(name, 0) - self._turn.totals.get(name, 0), 0) for name in _TOTALS)
                await self._turn.replied("", [], pricing.usage(self._billed_model, 1, *added), totals)
            case {"type": "turn.failed", "error": {"message": message}}:
                raise failures.classify(self._engine, message, LOGIN)
            case {"type": "error", "message": message}:
                self._errors += 1
                if self._errors > _TRIES_TO_RECONNECT:  # Some versions never stop by themselves.
                    raise failures.classify(self._engine, message, LOGIN)
            case _:
                pass

    async def _call(self, call: Call, item: Json, finished: bool) -> None:
        self._errors = 0
        if call.id not in self._begun:
            self._begun.add(call.id)
            await self._turn.replied("", [call], Usage(requests=1))
        if finished and item.get("server") != bridge.NAME:
            failed = item.get("status") != "completed"
            await self._turn.returned(
                call.id, call.name, item.get("aggregated_output") or item.get("status", ""), failed
            )


def _as_call(item: Json) -> Call | None:
    match item:
        case {"type": "command_execution"}:
            return Call(id=item["id"], name="Bash", arguments={"command": item["command"]})
        case {"type": "file_change"}:
            return Call(id=item["id"], name="apply_patch", arguments={"changes": item["changes"], "id": item["id"]})
        case {"type": "mcp_tool_call"}:
            return Call(id=item["id"], name=item["tool"], arguments=item.get("arguments") or {})
        case _:
            return None
