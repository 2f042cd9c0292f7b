"""Translates Claude Code's stream of JSON events into a thread's events."""

import time

from depute.engines.engine import Outage
from depute.engines.programs import bridge, failures, pricing
from depute.engines.programs.turn import Turn
from depute.journal.events import Call, Noted
from depute.journal.records import Json

BRIDGED_PREFIX = f"mcp__{bridge.NAME}__"
LOGIN_ADVICE = "Run `claude auth login`, or export a valid key."


class EventRecorder:
    """Records the events of one Claude Code turn in the thread.

    Usage is counted reply by reply, because the totals in Claude Code's result include earlier turns.
    """

    def __init__(self, turn: Turn, engine: str, billed: bool) -> None:
        self._turn = turn
        self._engine = engine
        self._billed = billed
        self._message: Json | None = None
        self._blocks: list[Json] = []
        self._tool_names: dict[str, str] = {}
        self._resets_at: float | None = None

    async def handle(self, event: Json) -> None:
        match event:
            case {"type": "system", "subtype": "init"}:
                await self._turn.record_session(event["session_id"])
                if any(server.get("status") == "failed" for server in event.get("mcp_servers", [])):
                    raise Outage("broken", "it could not connect to depute's tools")
            case {"type": "system", "subtype": "api_retry"}:
                self._handle_retry(event)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets_at}}:
                self._resets_at = resets_at
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": usage}} if self._message:
                self._message["usage"] |= {name: value for name, value in usage.items() if value}
                await self.flush()
            case {"type": "assistant", "message": message} if (
                "error" not in event and message["model"] != "<synthetic>"
            ):
                if self._message and self._message["id"] != message["id"]:
                    await self.flush()
                self._message = message
                self._blocks += message["content"]
            case {"type": "user", "message": {"content": [*blocks]}}:
                await self._record_tool_results(blocks)
            case _:
                pass

    async def flush(self) -> None:
        """Record the assistant message collected so far as a reply."""
        if self._message is None:
            return
        message, blocks = self._message, self._blocks
        self._message, self._blocks = None, []
        uses = [block for block in blocks if block["type"] == "tool_use"]
        self._tool_names |= {use["id"]: use["name"] for use in uses}
        calls = [
            Call(id=use["id"], name=use["name"].removeprefix(BRIDGED_PREFIX), arguments=use["input"]) for use in uses
        ]
        uncached, received, cached, written = (
            message["usage"].get(f"{kind}_tokens") or 0
            for kind in ("input", "output", "cache_read_input", "cache_creation_input")
        )
        model = message["model"] if self._billed else None
        usage = pricing.usage(model, 1, uncached + cached + written, received, cached, written)
        await self._turn.record_reply(
            "\n".join(block["text"] for block in blocks if block["type"] == "text"), calls, usage
        )

    async def finish(self, result: Json) -> str | None:
        """Return the final text of a `result` event, or None if the session was lost. Raises if the turn failed."""
        text = result.get("result") or " ".join(result.get("errors", []))
        if denied := {denial["tool_name"] for denial in result.get("permission_denials", [])}:
            await self._turn.thread.record(Noted(text=f"Claude Code refused calls of {', '.join(sorted(denied))}."))
        if not result.get("is_error"):  # The result's subtype is "success" even after an error.
            return str(text)
        if self._turn.session and "No conversation found" in text:
            await self._turn.record_session(None)
            return None
        if self._resets_at:
            raise Outage("limited", text, self._resets_at - time.time())
        raise failures.classify(self._engine, text, LOGIN_ADVICE, result.get("api_error_status"))

    def _handle_retry(self, event: Json) -> None:
        """Leave a short retry to Claude Code. Raise `Outage` for a long one, so that the whole run waits."""
        status, delay = event.get("error_status"), event.get("retry_delay_ms", 0) / 1000
        if delay > 10:
            raise Outage("limited" if status == 429 else "down", f"{event.get('error')} (status {status})", delay)

    async def _record_tool_results(self, blocks: list[Json]) -> None:
        for block in blocks:
            if block.get("type") == "tool_result":
                pending = {use["id"]: use["name"] for use in self._blocks if use["type"] == "tool_use"}
                name = (self._tool_names | pending).get(block["tool_use_id"], "")
                content = block.get("content") or ""
                text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
                if not name.startswith(BRIDGED_PREFIX):
                    await self._turn.record_tool_result(block["tool_use_id"], name, text, bool(block.get("is_error")))
