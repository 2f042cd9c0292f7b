"""The api engine's loop: ask the model, run its tool calls, and ask again until it answers."""

import time
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack, suppress

from pydantic_ai import direct, exceptions
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import Model, ModelRequestParameters, create_async_httpx2_client
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from depute.config import REPLY_SECONDS, Settings
from depute.engines import endings, payers, recap
from depute.engines.api import compaction, models, replies
from depute.engines.api.transcript import NO_REPLY, Transcript
from depute.engines.endings import Outage, Refusal, TooLong
from depute.engines.engine import RESULT_TOOL, RESULT_TOOL_DESCRIPTION, Capabilities, Conversation
from depute.engines.pricing import CHARACTERS_PER_TOKEN, Tariff, Tokens
from depute.errors import Paused
from depute.journal.events import Call, Reply
from depute.journal.records import Json
from depute.text import one_line
from depute.tools.tool import offered_name

_LOST_REPLY_CHARACTERS = 100_000
"""How much a model is taken to have written before its request timed out."""


class ApiEngine:
    """The engine that calls a model's API directly, and runs every tool itself."""

    capabilities = Capabilities(
        exact_tools=True, depute_tools=True, confirmations=True, own_context=True, live_events=True, usage="exact"
    )
    warnings = ()

    def __init__(self, name: str, settings: Settings) -> None:
        self._settings = settings
        self._models: dict[str, Model] = {}
        # All the models of [providers] share one HTTP client, because each new client loads the CA certificates.
        self._http = create_async_httpx2_client() if settings.providers else None

    def probe(self, wanted: str | None, inherited: str | None) -> str:
        name = models.choose(wanted, inherited)
        if name not in self._models:
            self._models[name] = models.connect(name, self._settings, self._http)
        return name

    def payer(self, model: str) -> payers.Payer:
        name = model.partition(":")[0]
        provider = self._settings.providers.get(name)
        return payers.of_provider(provider) if provider else payers.of_standard_provider(name)

    async def run(self, thread: Conversation) -> Json | str:
        transcript = Transcript(thread.prompt)
        tools = _tools(thread)
        window = self._context_window(thread.model)
        while True:
            transcript.follow(thread.history)
            if reply := transcript.reply:
                submitted = [call for call in reply.calls if _submits_a_result(thread, call)]
                if not transcript.has_ended:
                    await thread.call([call for call in reply.calls if call not in submitted])
                await thread.deliver_unread()
                transcript.follow(thread.history)
                if not transcript.new_messages and (submitted or not reply.calls):
                    return submitted[-1].arguments if submitted else reply.text
                if window and transcript.tokens > window * compaction.THRESHOLD:
                    await self._compact(thread, int(window * compaction.THRESHOLD) * CHARACTERS_PER_TOKEN)
                    continue
            try:
                await thread.record_reply(await self._ask(thread, transcript.messages(), tools, transcript.call_ids))
            except TooLong:
                if reply is None:
                    raise TooLong(f"its instructions don't fit the context window of {thread.model}") from None
                await self._compact(thread, recap.size(thread.history) // 2)

    async def close(self) -> None:
        async with AsyncExitStack() as stack:
            if self._http:
                stack.push_async_callback(self._http.aclose)
            for model in self._models.values():
                await stack.enter_async_context(model)  # Leaving a model's context closes its connections.

    def _context_window(self, model: str) -> int | None:
        provider = self._settings.providers.get(model.partition(":")[0])
        if provider and provider.context_window:
            return provider.context_window
        return self._models[model].context_window

    async def _compact(self, thread: Conversation, max_characters: int) -> None:
        """Record the model's notes on the history. Retries with less of the history if the request doesn't fit."""
        for characters in (max_characters, max_characters // 2, max_characters // 4, max_characters // 16):
            with suppress(TooLong):
                return await self._take_notes(thread, compaction.request(thread.history, characters))
        raise TooLong(f"its history could not be made to fit the context window of {thread.model}")

    async def _take_notes(self, thread: Conversation, messages: list[ModelMessage]) -> None:
        """Ask until the notes are whole. Only then do they replace the history."""
        notes = ""
        while True:
            reply = (await self._ask(thread, messages, {}, ())).model_copy(update={"calls": [], "native": None})
            ending = "empty" if reply.ending == "whole" and not reply.text.strip() else reply.ending
            notes += reply.text
            if ending == "whole":
                return await thread.record_reply(reply.model_copy(update={"text": notes, "compacts": True}))
            await thread.record_reply(reply.model_copy(update={"text": "", "ending": ending}))
            if ending == "refused":
                raise Refusal(thread.model, reply.text)
            said = ModelResponse([TextPart(reply.text.strip() or NO_REPLY)])
            messages = [*messages, said, ModelRequest([UserPromptPart(endings.GO_ON[ending])])]

    async def _ask(
        self,
        thread: Conversation,
        messages: list[ModelMessage],
        tools: Mapping[str, ToolDefinition],
        used_ids: Collection[str],
    ) -> Reply:
        """Make one request. `tools` has the definition of each tool by its real name."""
        tariff = Tariff(thread.model, self.payer(thread.model), self._settings.prices)
        async with thread.permit():
            started = time.monotonic()
            try:
                response = await self._request(thread, messages, list(tools.values()), tariff)
            except Outage as outage:
                if outage.may_be_billed and (lost := tariff.estimate(_guess(thread, 0))).cost_usd:
                    await thread.record_lost_request(str(outage), lost)
                raise
        seconds, usage = round(time.monotonic() - started, 3), replies.usage_of(response, tariff)
        if not usage.input_tokens:  # Some gateways report no usage.
            usage = tariff.estimate(_guess(thread, len(f"{response.text}{response.tool_calls}")))
        names = {definition.name: name for name, definition in tools.items()}
        try:
            reply = replies.reply_from(response, usage, names, used_ids, len(thread.history))
        except Outage as outage:
            await thread.record_lost_request(str(outage), usage)
            raise
        return reply.model_copy(update={"seconds": seconds})

    async def _request(
        self, thread: Conversation, messages: list[ModelMessage], tools: list[ToolDefinition], tariff: Tariff
    ) -> ModelResponse:
        model, name = self._models[thread.model], thread.model.partition(":")[0]
        provider = self._settings.providers.get(name)
        settings = ModelSettings(cache=True, timeout=provider.timeout if provider else REPLY_SECONDS)
        if thread.agent.effort:
            settings["thinking"] = "xhigh" if thread.agent.effort == "max" else thread.agent.effort
        parameters = ModelRequestParameters(function_tools=tools)
        try:
            return await direct.model_request(
                model, messages, model_settings=settings, model_request_parameters=parameters
            )
        except exceptions.UserError as error:
            advice = "Check the model's name and address in depute.toml, and resume with --reload."
            raise Paused(f"{thread.model} can't be asked: {one_line(str(error), 400).rstrip('.')}. {advice}") from None
        except exceptions.ModelConnectionError as error:
            if error.phase == "connect":
                raise Outage("unreachable", f"cannot connect to {model.base_url}") from None
            if not (isinstance(error, exceptions.ModelTimeoutError) and error.phase == "read"):
                raise Outage("down", one_line(str(error), 200), error.retry_after, may_be_billed=True) from None
            reason = f"it gave no reply within timeout = {settings['timeout']:g} under [providers.{name}]"
            await thread.record_lost_request(reason, tariff.estimate(_guess(thread, _LOST_REPLY_CHARACTERS)))
            # Not "down": a server that is too slow for this reply will be too slow on every try.
            raise Outage("broken", reason) from None
        except (exceptions.ModelAPIError, exceptions.UnexpectedModelBehavior) as error:
            raise replies.failure_from(thread.model, error) from None
        except (TypeError, AttributeError, LookupError, ValueError, AssertionError) as error:
            # The SDKs don't check a body's shape, so one that is no completion fails at some point of their parsing.
            raise Outage("down", f"it sent no completion: {one_line(repr(error), 200)}", may_be_billed=True) from None


def _submits_a_result(thread: Conversation, call: Call) -> bool:
    return call.name == RESULT_TOOL and thread.result_schema is not None and not call.problem


def _guess(thread: Conversation, characters_received: int) -> Tokens:
    sent = len(thread.prompt) + recap.size(thread.history)
    return Tokens(sent // CHARACTERS_PER_TOKEN, characters_received // CHARACTERS_PER_TOKEN)


def _tools(thread: Conversation) -> dict[str, ToolDefinition]:
    offered = [(tool.name, tool.description, tool.schema) for tool in thread.tools]
    if thread.result_schema:
        offered.append((RESULT_TOOL, RESULT_TOOL_DESCRIPTION, thread.result_schema))
    return {
        name: ToolDefinition(name=offered_name(name), description=about, parameters_json_schema=schema, strict=False)
        for name, about, schema in offered
    }
