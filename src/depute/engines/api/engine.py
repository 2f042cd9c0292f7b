"""The api engine's loop: ask the model, run its tool calls, and ask again until it answers."""

import time
from contextlib import AsyncExitStack, suppress

from pydantic_ai import direct, exceptions
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model, ModelRequestParameters, create_async_httpx2_client
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from depute.config import Settings
from depute.engines import payers
from depute.engines.api import compaction, models
from depute.engines.api.transcript import Transcript, reply_from
from depute.engines.engine import RESULT_TOOL, RESULT_TOOL_DESCRIPTION, Capabilities, Conversation, Outage
from depute.errors import Paused, Rejected, ThreadFailed
from depute.journal.events import Reply
from depute.journal.records import Json
from depute.text import one_line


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
        parameters = _parameters(thread)
        window = self._context_window(thread.model)
        while True:
            transcript.follow(thread.history)
            if reply := transcript.reply:
                submitted = [call for call in reply.calls if call.name == RESULT_TOOL and thread.result_schema]
                await thread.call([] if transcript.cut_off else [call for call in reply.calls if call not in submitted])
                transcript.follow(thread.history)
                if not transcript.new_messages and (submitted or not reply.calls):
                    return submitted[-1].arguments if submitted else reply.text
                if window and transcript.tokens > window * compaction.THRESHOLD:
                    await self._compact(thread, int(window * compaction.THRESHOLD) * compaction.CHARACTERS_PER_TOKEN)
                    continue
            try:
                await thread.record_reply(await self._ask(thread, transcript.messages(), parameters))
            except exceptions.ModelContextWindowExceededError:
                if reply is None:
                    raise ThreadFailed(f"its instructions don't fit the context window of {thread.model}") from None
                await self._compact(thread, compaction.size(thread.history) // 2)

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
            with suppress(exceptions.ModelContextWindowExceededError):
                request = compaction.request(thread.history, characters)
                reply = await self._ask(thread, request, ModelRequestParameters())
                notes = reply.model_copy(update={"compacts": True, "calls": [], "native": None})
                return await thread.record_reply(notes)
        raise ThreadFailed(f"its history could not be made to fit the context window of {thread.model}")

    async def _ask(
        self, thread: Conversation, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> Reply:
        model = self._models[thread.model]
        settings = ModelSettings(cache=True)
        name = thread.model.partition(":")[0]
        if provider := self._settings.providers.get(name):
            settings["timeout"] = provider.timeout
        if thread.agent.effort:
            settings["thinking"] = "xhigh" if thread.agent.effort == "max" else thread.agent.effort
        try:
            async with thread.permit():
                started = time.monotonic()
                response = await direct.model_request(
                    model, messages, model_settings=settings, model_request_parameters=parameters
                )
        except exceptions.ModelContextWindowExceededError:
            raise
        except (exceptions.ModelRequestRejectedError, exceptions.UserError) as error:
            raise _refusal(thread.model, error) from None
        except exceptions.UnexpectedModelBehavior as error:
            raise ThreadFailed(f"{thread.model} sent an unusable reply: {one_line(str(error), 400)}") from None
        except exceptions.ModelAPIError as error:
            if provider and isinstance(error, exceptions.ModelTimeoutError) and error.phase == "read":
                # Report "broken", not "down": a server that is too slow for this reply will be too slow on every retry.
                reason = f"it gave no reply within timeout = {provider.timeout:g} under [providers.{name}]"
                raise Outage("broken", reason) from None
            raise _outage(error, model) from None
        return reply_from(response, len(thread.history), round(time.monotonic() - started, 3))


def _outage(error: exceptions.ModelAPIError, model: Model) -> Outage:
    if isinstance(error, exceptions.ModelConnectionError) and error.phase == "connect":
        return Outage("unreachable", f"cannot connect to {model.base_url}")
    limited = isinstance(error, exceptions.ModelRateLimitError | exceptions.ModelQuotaExceededError)
    return Outage("limited" if limited else "down", one_line(str(error), 200), error.retry_after)


def _parameters(thread: Conversation) -> ModelRequestParameters:
    offered = [(tool.name, tool.description, tool.schema) for tool in thread.tools]
    if thread.result_schema:
        offered.append((RESULT_TOOL, RESULT_TOOL_DESCRIPTION, thread.result_schema))
    return ModelRequestParameters(
        function_tools=[
            ToolDefinition(name=name, description=description, parameters_json_schema=schema, strict=False)
            for name, description, schema in offered
        ]
    )


def _refusal(model: str, error: Exception) -> Paused:
    message = f"{model} refused the request: {one_line(str(error), 400).rstrip('.')}"
    match error:
        case exceptions.ModelAuthenticationError():
            return Paused(f"{message}. Export a valid key.")
        case exceptions.ModelNotFoundError() | exceptions.UserError():
            return Paused(f"{message}. Check the model's name and address in depute.toml, and resume with --reload.")
        case _:
            return Rejected(message)
