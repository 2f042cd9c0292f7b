"""Translates Claude Code's stream of JSON events into a thread's events."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress

from depute.engines import endings
from depute.engines.endings import Outage
from depute.engines.pricing import Tokens
from depute.engines.programs import bridge
from depute.engines.programs.turn import Turn
from depute.journal.events import Noted
from depute.journal.records import Json
from depute.tools.arguments import call_of
from depute.tools.tool import ToolError

BRIDGED_PREFIX = f"mcp__{bridge.NAME}__"
STALL_SECONDS = 300
"""How long a reply may be silent after one of its tool calls."""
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
        self._cut_calls: set[str] = set()
        self._last_event = time.monotonic()

    async def handle(self, event: Json) -> None:
        self._last_event = time.monotonic()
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
                await self._require_ended()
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
        """Wait until the reply that made this tool call has ended, and was not refused. Raises if the call was cut."""
        while not self._calls_cleared[call].is_set():
            # Claude Code gives no sign of a stream that broke off while a call of it waits.
            if time.monotonic() - self._last_event > STALL_SECONDS:
                raise ToolError("Your reply broke off, so this call was not run.")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._calls_cleared[call].wait(), 1)
        if call in self._cut_calls:
            raise ToolError(endings.CUT_CALL)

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
        if message.get("stop_reason"):
            self._last_reply = text, message.get("stop_reason") or ""
            await self._turn.record_reply(text, calls, usage, message.get("stop_reason"))
        else:
            await self._turn.thread.record_lost_request("its stream broke off", usage)

    async def _collect(self, message: Json, is_subagents: bool) -> None:
        """Add a part of an assistant message to the reply that it belongs to."""
        if is_subagents:  # It is not streamed, and may come in the middle of the main reply.
            main, self._blocks = (self._message, self._blocks), message["content"]
            await self._end_reply(message | {"stop_reason": message.get("stop_reason") or "end_turn"})
            self._message, self._blocks = main
            return
        if self._message and self._message["id"] != message["id"]:
            await self._require_ended()
        self._message = message
        self._blocks += message["content"]
        if message.get("stop_reason"):  # It was not streamed, so no event will end it.
            await self._end_reply(message)

    async def _require_ended(self) -> None:
        """Raise `Outage` if a reply has begun and not ended. Claude Code would try again at once, for ever."""
        if self._message:
            await self.flush()
            raise Outage("down", "its reply broke off")

    async def _end_reply(self, message: Json) -> None:
        """Record a reply that has ended, and let its calls run. If it was refused, raise `Refusal` instead."""
        self._message, calls = message, [block["id"] for block in self._blocks if block["type"] == "tool_use"]
        await self.flush()
        if message.get("stop_reason") == "refusal":
            explanation = (message.get("stop_details") or {}).get("explanation")
            raise endings.Refusal(message["model"], explanation or self._last_reply[0])
        if message.get("stop_reason") == "max_tokens":
            self._cut_calls.update(calls[-1:])
        for call in calls:
            self._calls_cleared[call].set()

    async def finish(self, result: Json) -> str | None:
        """Return the final text of a `result` event, or None if the session was lost. Raises if the turn failed."""
        await self._require_ended()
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
