"""The values that must never leave this machine, and masking them in text."""

import os
import re
from dataclasses import dataclass
from typing import Self

from depute.config import Settings
from depute.variables import names_in

_PROVIDERS = """
    ALIBABA ANTHROPIC AZURE_OPENAI CEREBRAS CO CODEX DASHSCOPE DEEPSEEK FIREWORKS GEMINI GOOGLE GROQ MISTRAL MOONSHOTAI
    NEBIUS OLLAMA OPENAI OPENROUTER OVHCLOUD PYDANTIC_AI_GATEWAY SAMBANOVA TOGETHER VERCEL_AI_GATEWAY XAI ZAI
"""
_OTHER_KEYS = """
    ANTHROPIC_AUTH_TOKEN ANTHROPIC_FOUNDRY_API_KEY AWS_BEARER_TOKEN_BEDROCK CLAUDE_CODE_OAUTH_TOKEN
    GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GITEA_TOKEN FORGEJO_TOKEN GITLAB_TOKEN
    OTEL_EXPORTER_OTLP_HEADERS OTEL_EXPORTER_OTLP_TRACES_HEADERS TEMPORAL_API_KEY TEMPORAL_TLS_CLIENT_KEY_DATA
"""
_KEY_NAMES = {*(f"{provider}_API_KEY" for provider in _PROVIDERS.split()), *_OTHER_KEYS.split()}

_LOOKS_SECRET = re.compile("KEY|TOKEN|SECRET")

# Shorter values are placeholders for local servers, and masking them would mangle ordinary text.
_SHORTEST_KEY = 8


@dataclass(frozen=True)
class Secrets:
    values: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Settings) -> Self:
        values = (os.environ.get(name, "") for name in key_names(settings))
        return cls(tuple(value for value in values if len(value) >= _SHORTEST_KEY))

    def mask(self, text: str) -> str:
        for secret in self.values:
            text = text.replace(secret, "[masked]")
        return text


def key_names(settings: Settings) -> set[str]:
    """The variables that hold depute's own keys: to models, forges, the cluster and the webhook."""
    keys = _KEY_NAMES | {provider.api_key_env for provider in settings.providers.values() if provider.api_key_env}
    keys.update(filter(None, [settings.forge.token_env, "PGPASSWORD" if settings.cluster else None]))
    for address in filter(None, [settings.webhook, settings.cluster.journal if settings.cluster else None]):
        keys.update(names_in(address))
    for engine in settings.engines.values():
        keys.update(filter(_LOOKS_SECRET.search, names_in(" ".join([*engine.command, *engine.env.values()]))))
    return keys
