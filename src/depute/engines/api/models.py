"""Chooses an agent's `provider:model` name, and builds the client for that model."""

import os
import re

from httpx2 import AsyncClient
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model

from depute.agents.definition import CLAUDE_ALIASES
from depute.config import FILE_NAME, Provider, Settings
from depute.errors import UsageError

DEFAULTS = {"ANTHROPIC_API_KEY": f"anthropic:{CLAUDE_ALIASES['sonnet']}", "OPENAI_API_KEY": "openai:gpt-6.1-sol"}


def choose(wanted: str | None, inherited: str | None) -> str:
    """Return the `provider:model` name for an agent that asks for `wanted`.

    A name with no provider takes the provider of `inherited`. A Claude name with no provider is ignored unless that
    provider is Anthropic.
    """
    if wanted and ":" in wanted:
        return wanted
    inherited = inherited or _default_model()
    provider = inherited.partition(":")[0]
    name = CLAUDE_ALIASES.get(wanted.casefold(), wanted) if wanted else None
    if name is None or (name.startswith("claude-") and provider != "anthropic"):
        return inherited
    return f"{provider}:{name}"


def _default_model() -> str:
    for variable, model in DEFAULTS.items():
        if os.environ.get(variable):
            return model
    raise UsageError(f'No model is set and no key was found. Set {" or ".join(DEFAULTS)}, or "model" in {FILE_NAME}.')


def connect(name: str, settings: Settings, http: AsyncClient | None) -> Model:
    """Build the client for a `provider:model` name. Raises `UsageError` if a key, package or setting is missing."""
    model = _model(name, settings, http)
    # The runtime does the retrying, so that one outage pauses all of a provider's threads together.
    # `max_retries` is set on the client, because the model setting of that name copies the client for every request.
    client = getattr(model, "client", None)
    if client and hasattr(client, "max_retries"):
        client.max_retries = 0
    return model


def _model(name: str, settings: Settings, http: AsyncClient | None) -> Model:
    provider, _, model = name.partition(":")
    if not model:
        raise UsageError(f'The model "{name}" names no provider. Write it as provider:model, like "openai:{name}".')
    if provider in settings.providers:
        return _configured_model(provider, settings.providers[provider], model, http)
    try:
        return infer_model(name)
    except ImportError as error:
        raise UsageError(f'The model "{name}" needs another package. {error}') from None
    except (UserError, ValueError) as error:
        if variable := re.search(r"`(\w+)` environment variable", str(error)):
            raise UsageError(f'The model "{name}" needs {variable[1]}, which is not set. Export it.') from None
        raise UsageError(f"{error}. For an endpoint of your own, add [providers.{provider}] to {FILE_NAME}.") from None


def _configured_model(name: str, provider: Provider, model: str, http: AsyncClient | None) -> Model:
    key = provider.key(name)
    # Each SDK is imported late to keep start-up fast: a run usually needs only one.
    if provider.api == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(
            model, provider=AnthropicProvider(base_url=provider.base_url, api_key=key, http_client=http)
        )

    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from depute.engines.api.chat_model import ForgivingChatModel

    endpoint = OpenAIProvider(base_url=provider.base_url, api_key=key, http_client=http)
    if provider.api == "openai-chat":
        return ForgivingChatModel(model, provider=endpoint)
    return OpenAIResponsesModel(model, provider=endpoint)
