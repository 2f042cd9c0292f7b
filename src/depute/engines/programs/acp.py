"""The `acp` engine, which drives any program that speaks the Agent Client Protocol (ACP)."""

import json
from typing import Any

import acp
from acp import schema
from acp.connection import StreamEvent

from depute.config import Settings
from depute.engines import endings
from depute.engines.engine import Capabilities, Conversation
from depute.engines.pricing import Tokens
from depute.engines.programs import bridge
from depute.engines.programs.engine import Endpoint, ProgramEngine
from depute.engines.programs.turn import Turn
from depute.journal.events import Noted
from depute.journal.records import Json
from depute.tools.arguments import call_of
from depute.workspace.processes.program import Program

# For each ACP tool kind, the depute tools that do the same job.
_TOOLS_BY_KIND = {
    "read": ("Read",),
    "search": ("Glob", "Grep", "Read"),
    "edit": ("Write", "Edit"),
    "delete": ("Write",),
    "move": ("Write",),
    "execute": ("Bash",),
}
_NATIVE = {name for names in _TOOLS_BY_KIND.values() for name in names}
_AUTH_REQUIRED = -32000


class Acp(ProgramEngine):
    """The engine for an agent program that speaks the Agent Client Protocol."""

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        # ACP can't remove a program's tool. depute can only refuse a call, and only if the program asks permission.
        self.capabilities = Capabilities(
            exact_tools=False,
            depute_tools=self.options.bridge,
            confirmations=self.options.asks_permission,
            own_context=True,
            live_events=True,
            usage="as reported",
        )

    def native_tools(self, thread: Conversation) -> list[str]:
        return [tool.name for tool in thread.tools if tool.name in _NATIVE and not thread.agent.must_ask(tool.name)]

    async def run_program(self, turn: Turn) -> str | None:
        endpoint = self.endpoint(turn.thread.model)
        client: Any = _Client(turn)
        async with turn.start(self.argv(endpoint), self.environment(endpoint, turn.thread)) as running:
            agent = acp.connect_to_agent(client, running.input, running.output, observers=[client.note_usage])
            try:
                return await self._prompt(agent, client, turn, endpoint)
            except acp.RequestError as error:
                raise self._failure(error) from None
            except (ConnectionError, ValueError) as error:
                raise turn.crash_error(running, "" if isinstance(error, ConnectionError) else str(error)) from None
            finally:
                await _close(agent, running)

    async def _prompt(self, agent: Any, client: "_Client", turn: Turn, endpoint: Endpoint) -> str | None:
        handshake = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        servers = []
        if turn.bridge:
            servers.append(
                schema.McpServerStdio(name=bridge.NAME, command=turn.bridge[0], args=turn.bridge[1:], env=[])
            )
        session_options = {"cwd": str(turn.thread.shell.folder), "mcp_servers": servers}
        if turn.session is None:
            opened = await agent.new_session(**session_options)
            session, message = opened.session_id, f"{turn.thread.prompt}\n\n{turn.message}"
        elif opened := await _load_session(agent, handshake, turn.session, session_options):
            session, message = turn.session, turn.message
        else:
            await turn.record_session(None)
            return None
        await turn.record_session(session)
        await _choose_model(agent, session, opened.config_options or [], endpoint.model)
        client.is_recording = True
        prompt = [schema.TextContentBlock(type="text", text=message), *_images(turn, handshake)]
        ended = await agent.prompt(session_id=session, prompt=prompt)
        return await client.finish(ended)

    def _failure(self, error: acp.RequestError) -> BaseException:
        login = f"Log in with {self.command[0]} itself, or give it a key under [engines.{self.name}] env."
        text = f"{error} {json.dumps(error.data) if error.data else ''}"
        return endings.of_error(self.name, text, login, 401 if error.code == _AUTH_REQUIRED else None)


def _images(turn: Turn, handshake: schema.InitializeResponse) -> list[schema.ImageContentBlock]:
    offered = handshake.agent_capabilities and handshake.agent_capabilities.prompt_capabilities
    if not (offered and offered.image):
        return []
    return [schema.ImageContentBlock(type="image", data=each.data, mime_type=each.media_type) for each in turn.pictures]


async def _load_session(agent: Any, handshake: schema.InitializeResponse, session: str, session_options: Json) -> Any:
    """Load an earlier session, or return None if the program can't."""
    if not (handshake.agent_capabilities and handshake.agent_capabilities.load_session):
        return None
    try:
        return await agent.load_session(session_id=session, **session_options)
    except acp.RequestError:
        return None


async def _choose_model(agent: Any, session: str, options: list[Any], model: str | None) -> None:
    for option in options:
        if model and option.category == "model":
            values = [each.value for group in option.options for each in getattr(group, "options", [group])]
            if matching := [value for value in values if model in (value, value.partition("/")[2])]:
                await agent.set_config_option(config_id=option.id, session_id=session, value=matching[0])


async def _close(agent: Any, running: Program) -> None:
    running.input.close()
    try:
        await agent.close()
    except ConnectionError:
        return


class _Client:
    """The client side of ACP, which records the program's updates and answers its permission requests.

    It offers no files and no terminal, because the program works directly in the thread's folder.
    """

    def __init__(self, turn: Turn) -> None:
        self.is_recording = False
        """Whether updates are recorded. False while a session loads, because loading replays its old messages."""
        self._turn = turn
        self._tokens: Tokens | None = None
        self._totals = turn.totals
        self._text_chunks: list[str] = []
        self._calls: dict[str, Json] = {}
        self._recorded_calls: set[str] = set()

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self._turn.note_activity()
        if not self.is_recording:
            return
        if update.session_update == "agent_message_chunk" and update.content.type == "text":
            self._text_chunks.append(update.content.text)
        elif update.session_update in ("tool_call", "tool_call_update"):
            call = self._merge_update(update)
            if call.get("status") in ("in_progress", "completed", "failed"):
                await self._record_call(call)
            if update.status in ("completed", "failed") and not self._is_bridged(call):
                output = "\n".join(part.get("content", {}).get("text", "") for part in call.get("content", []))
                await self._turn.record_tool_result(
                    update.tool_call_id, call["name"], output, update.status == "failed"
                )

    async def request_permission(
        self, session_id: str, tool_call: Any, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        call, thread = self._merge_update(tool_call), self._turn.thread
        await self._record_call(call)
        granted = [tool.name for tool in thread.tools if tool.name in _TOOLS_BY_KIND.get(call.get("kind", ""), ())]
        command = call.get("raw_input", {}).get("command") if granted == ["Bash"] else None
        if isinstance(command, str) and thread.agent.must_ask("Bash"):
            await self._turn.take_over("Bash", {"command": command})
        allowed = self._is_bridged(call) or (bool(granted) and not any(map(thread.agent.must_ask, granted)))
        if not allowed:
            await thread.record(Noted(text=f"The program was refused its tool {call['name']}."))
        for option in options:
            if option.kind == ("allow_once" if allowed else "reject_once"):
                return schema.RequestPermissionResponse(
                    outcome=schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                )
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def finish(self, ended: schema.PromptResponse) -> str:
        """Record the program's final message with the turn's usage, and return the message."""
        text = "".join(self._text_chunks)
        if self._tokens:
            # Some programs count only the turn's last request, so the guesses for the others stand.
            await self._turn.record_reply(
                text, [], self._turn.tariff.usage(self._tokens), ended.stop_reason, self._totals
            )
        else:
            await self._turn.record_uncounted_reply(text, [], ended.stop_reason)
        return text

    def note_usage(self, event: StreamEvent) -> None:
        """Take token counts from the raw messages. ACP has not settled where they go, and its SDK drops one place."""
        match event.message:
            case {"result": {"stopReason": _, "usage": {"inputTokens": int(sent), "outputTokens": int(received)}}}:
                self._tokens = Tokens(sent, received)
            case {"params": {"update": {"cumulativeUsage": dict(totals)}}} if self.is_recording:
                names = ("inputTokens", "outputTokens")
                self._totals = {name: totals.get(name) or 0 for name in names}
                self._tokens = Tokens(*(max(self._totals[name] - self._turn.totals.get(name, 0), 0) for name in names))
            case _:
                pass

    def _is_bridged(self, call: Json) -> bool:
        return call.get("kind", "other") == "other" and bridge.is_titled(call["name"], self._turn.bridged)

    def _merge_update(self, update: Any) -> Json:
        """Merge an update into its tool call, and return the call. ACP gives no name, so the first title is used."""
        call = self._calls.setdefault(update.tool_call_id, {"name": update.title or "tool"})
        call |= {key: value for key, value in update.model_dump(exclude={"name"}).items() if value}
        if not isinstance(call.get("raw_input", {}), dict):
            call["raw_input"] = {"input": call["raw_input"]}
        return call

    async def _record_call(self, call: Json) -> None:
        """Record a tool call as a reply, once, together with the text that came before the call."""
        if (key := call["tool_call_id"]) not in self._recorded_calls:
            self._recorded_calls.add(key)
            text, self._text_chunks = "".join(self._text_chunks), []
            event_call = call_of(key, call["name"], call.get("raw_input") or {"title": call.get("title")})
            await self._turn.record_uncounted_reply(text, [event_call])
