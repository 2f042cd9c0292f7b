"""Translates Claude Code's stream of JSON events into a thread's events."""

import asyncio
import time
from collections import defaultdict

from depute.engines import endings
from depute.engines.endings import Outage
from depute.engines.pricing import Tokens
from depute.engines.programs import bridge
from depute.engines.programs.turn import Turn
from depute.journal.events import Noted
from depute.journal.records import Json
from depute.tools.arguments import call_of

BRIDGED_PREFIX = f"mcp__{bridge.NAME}__"
LOGIN_ADVICE = "Run `claude auth login`, or export a valid key."


class EventRecorder:
    """Records the events of one Claude Code turn in the thread.

    Usage is counted reply by reply, because the totals in Claude Code's result include earlier turns.
    """

    def __init__(self, turn: Turn, engine: str) -> None:
        self._turn = turn
        self._engine = engine
        self._message: Json | None = None
        self._blocks: list[Json] = []
        self._tool_names: dict[str, str] = {}
        self._resets_at: float | None = None
        self._last_reply = ("", "")
        """The text of the latest reply, and the reason why it stopped."""
        self._calls_cleared: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    async def handle(self, event: Json) -> None:
        match event:
            case {"type": "system", "subtype": "init"}:
                await self._turn.record_session(event["session_id"])
                if any(server.get("status") == "failed" for server in event.get("mcp_servers", [])):
                    raise Outage("broken", "it could not connect to depute's tools")
            case {"type": "system", "subtype": "api_retry"}:
                self._handle_retry(event)
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                # A subscription that is used up goes on working if extra usage is allowed.
                has_extra = str(limit.get("overageStatus")).startswith("allowed")
                self._resets_at = limit.get("resetsAt") if limit.get("status") == "rejected" and not has_extra else None
            case {"type": "stream_event", "event": {"type": "message_start", "message": message}}:
                await self.flush()
                self._message = message
            case {"type": "stream_event", "event": {"type": "message_delta"} as delta} if self._message:
                self._message["usage"] |= {name: value for name, value in delta.get("usage", {}).items() if value}
                await self._end_reply(self._message | delta.get("delta", {}))
            case {"type": "assistant", "message": message} if (
                "error" not in event and message["model"] != "<synthetic>"
            ):
                await self._collect(message, is_subagents=bool(event.get("parent_tool_use_id")))
            case {"type": "user", "message": {"content": [*blocks]}}:
                await self._record_tool_results(blocks)
            case _:
                pass

    async def wait_until_cleared(self, call: str) -> None:
        """Wait until the reply that made this tool call has ended, and was not refused."""
        await self._calls_cleared[call].wait()

    async def flush(self) -> None:
        """Record the assistant message collected so far as a reply."""
        if self._message is None:
            return
        message, blocks = self._message, self._blocks
        self._message, self._blocks = None, []
        uses = [block for block in blocks if block["type"] == "tool_use"]
        self._tool_names |= {use["id"]: use["name"] for use in uses}
        calls = [call_of(use["id"], use["name"].removeprefix(BRIDGED_PREFIX), use["input"]) for use in uses]
        uncached, received, cached, written = (
            message["usage"].get(f"{kind}_tokens") or 0
            for kind in ("input", "output", "cache_read_input", "cache_creation_input")
        )
        usage = self._turn.tariff.usage(
            Tokens(uncached + cached + written, received, cached, written), message["model"]
        )
        text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        if blocks or message.get("stop_reason"):
            self._last_reply = text, message.get("stop_reason") or ""
            await self._turn.record_reply(text, calls, usage, message.get("stop_reason"))
        else:
            await self._turn.thread.record_lost_request("its stream broke off", usage)

    async def _collect(self, message: Json, is_subagents: bool) -> None:
        """Add a part of an assistant message to the reply that it belongs to."""
        if self._message and self._message["id"] != message["id"]:
            await self.flush()
        self._message = message
        self._blocks += message["content"]
        if message.get("stop_reason") or is_subagents:  # Such a message is not streamed, so no event will end it.
            await self._end_reply(message)

    async def _end_reply(self, message: Json) -> None:
        """Record a reply that has ended, and let its calls run. If it was refused, raise `Refusal` instead."""
        self._message, calls = message, [block["id"] for block in self._blocks if block["type"] == "tool_use"]
        await self.flush()
        if message.get("stop_reason") == "refusal":
            explanation = (message.get("stop_details") or {}).get("explanation")
            raise endings.Refusal(message["model"], explanation or self._last_reply[0])
        for call in calls:
            self._calls_cleared[call].set()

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
        status = result.get("api_error_status")
        if self._last_reply[1] == "max_tokens" and "output token maximum" in text:
            return self._last_reply[0]
        if self._resets_at and status in (None, 429):
            raise Outage("limited", text, self._resets_at - time.time())
        raise endings.of_error(self._engine, text, LOGIN_ADVICE, status)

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
