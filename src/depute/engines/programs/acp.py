"""Any program that speaks the Agent Client Protocol."""

import json
from typing import Any

import acp
from acp import schema

from depute.config import Settings
from depute.engines.engine import Capabilities, Conversation
from depute.engines.programs import bridge, failures, pricing
from depute.engines.programs.engine import Endpoint, ProgramEngine
from depute.engines.programs.turn import Turn
from depute.journal.events import Call, Noted
from depute.journal.records import Json, Usage
from depute.workspace.processes.program import Program

# The tools of ours that each kind of the program's own stands for.
_KINDS = {
    "read": ("Read",),
    "search": ("Glob", "Grep", "Read"),
    "edit": ("Write", "Edit"),
    "delete": ("Write",),
    "move": ("Write",),
    "execute": ("Bash",),
}
_NATIVE = {name for names in _KINDS.values() for name in names}
_AUTH_REQUIRED = -32000


class Acp(ProgramEngine):
    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        # The protocol has no way to take a tool from a program, only to refuse it when the program asks.
        asks = self.options.asks_permission
        self.capabilities = Capabilities(
            exact_tools=False,
            depute_tools=self.options.bridge,
            confirmations=asks,
            own_context=True,
            live_events=True,
            usage="as reported",
        )

    def native_tools(self, thread: Conversation) -> list[str]:
        return [tool.name for tool in thread.tools if tool.name in _NATIVE and not thread.agent.must_ask(tool.name)]

    async def converse(self, turn: Turn) -> str | None:
        endpoint = self.endpoint(turn.thread.model)
        client: Any = _Client(turn, endpoint.model if self.payer(turn.thread.model).billed else None)
        async with turn.start(self.argv(endpoint), self.environment(endpoint, turn.thread)) as running:
            agent = acp.connect_to_agent(client, running.input, running.output)
            try:
                return await self._prompt(agent, client, turn, endpoint)
            except acp.RequestError as error:
                raise self._failure(error) from None
            except (ConnectionError, ValueError) as error:
                raise turn.crashed(running, "" if isinstance(error, ConnectionError) else str(error)) from None
            finally:
                await _close(agent, running)

    async def _prompt(self, agent: Any, client: "_Client", turn: Turn, endpoint: Endpoint) -> str | None:
        greeting = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        servers = (
            [schema.McpServerStdio(name=bridge.NAME, command=turn.bridge[0], args=turn.bridge[1:], env=[])]
            if turn.bridge
            else []
        )
        place = {"cwd": str(turn.thread.shell.folder), "mcp_servers": servers}
        if turn.session is None:
            opened = await agent.new_session(**place)
            session, message = opened.session_id, f"{turn.thread.prompt}\n\n{turn.message}"
        elif opened := await _load(agent, greeting, turn.session, place):
            session, message = turn.session, turn.message
        else:
            await turn.opened(None)
            return None
        await turn.opened(session)
        await _choose_model(agent, session, opened.config_options or [], endpoint.model)
        client.listening = True
        ended = await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=message)])
        return await client.conclude(ended)

    def _failure(self, error: acp.RequestError) -> BaseException:
        login = f"Log in with {self.command[0]} itself, or give it a key under [engines.{self.name}] env."
        said = f"{error} {json.dumps(error.data) if error.data else ''}"
        return failures.classify(self.name, said, login, 401 if error.code == _AUTH_REQUIRED else None)


async def _load(agent: Any, greeting: schema.InitializeResponse, session: str, place: Json) -> Any:
    if not (greeting.agent_capabilities and greeting.agent_capabilities.load_session):
        return None
    try:
        return await agent.load_session(session_id=session, **place)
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
    """depute's side of the protocol. It offers no files and no terminal: the program works in its folder itself."""

    def __init__(self, turn: Turn, billed_model: str | None) -> None:
        self.listening = False
        """Not while a conversation is being loaded, for that replays its old messages."""
        self._turn = turn
        self._billed_model = billed_model
        self._words: list[str] = []
        self._calls: dict[str, Json] = {}
        self._announced: set[str] = set()

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        self._turn.is_alive()
        if not self.listening:
            return
        if update.session_update == "agent_message_chunk" and update.content.type == "text":
            self._words.append(update.content.text)
        elif update.session_update in ("tool_call", "tool_call_update"):
            call = self._note(update)
            if call.get("status") in ("in_progress", "completed", "failed"):
                await self._announce(call)
            if update.status in ("completed", "failed") and not self._is_ours(call):
                output = "\n".join(part.get("content", {}).get("text", "") for part in call.get("content", []))
                await self._turn.returned(update.tool_call_id, call["name"], output, update.status == "failed")

    async def request_permission(
        self, session_id: str, tool_call: Any, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        call, thread = self._note(tool_call), self._turn.thread
        await self._announce(call)
        granted = [tool.name for tool in thread.tools if tool.name in _KINDS.get(call.get("kind", ""), ())]
        command = call.get("raw_input", {}).get("command") if granted == ["Bash"] else None
        if isinstance(command, str) and thread.agent.must_ask("Bash"):
            await self._turn.take_over("Bash", {"command": command})
        allowed = self._is_ours(call) or (bool(granted) and not any(map(thread.agent.must_ask, granted)))
        if not allowed:
            await thread.record(Noted(text=f"The program was refused its tool {call['name']}."))
        for option in options:
            if option.kind == ("allow_once" if allowed else "reject_once"):
                return schema.RequestPermissionResponse(
                    outcome=schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                )
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def conclude(self, ended: schema.PromptResponse) -> str:
        said = "".join(self._words)
        tokens = (ended.usage.input_tokens, ended.usage.output_tokens) if ended.usage else (0, 0)
        await self._turn.replied(said, [], pricing.usage(self._billed_model, 1, *tokens))
        return said

    def _is_ours(self, call: Json) -> bool:
        return call.get("kind", "other") == "other" and bridge.is_titled(call["name"], self._turn.bridged)

    def _note(self, update: Any) -> Json:
        """All that is known of a call. It comes in pieces, and its first title is the nearest thing to a name."""
        call = self._calls.setdefault(update.tool_call_id, {"name": update.title or "tool"})
        call |= {key: value for key, value in update.model_dump(exclude={"name"}).items() if value}
        if not isinstance(call.get("raw_input", {}), dict):
            call["raw_input"] = {"input": call["raw_input"]}
        return call

    async def _announce(self, call: Json) -> None:
        if (key := call["tool_call_id"]) not in self._announced:
            self._announced.add(key)
            said, self._words = "".join(self._words), []
            made = Call(id=key, name=call["name"], arguments=call.get("raw_input") or {"title": call.get("title")})
            await self._turn.replied(said, [made], Usage(requests=1))
