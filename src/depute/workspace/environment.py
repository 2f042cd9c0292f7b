"""The environment of a command: the user's own, without the keys to models and forges."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from depute.config import Settings
from depute.variables import expand, names_in
from depute.workspace import places
from depute.workspace.git import REDIRECTING_VARIABLES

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
class Environment:
    variables: Mapping[str, str]
    secrets: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Settings) -> Self:
        keys = _KEY_NAMES | {provider.api_key_env for provider in settings.providers.values() if provider.api_key_env}
        keys.update(filter(None, [settings.forge.token_env, "PGPASSWORD" if settings.cluster else None]))
        for address in filter(None, [settings.webhook, settings.cluster.journal if settings.cluster else None]):
            keys.update(names_in(address))
        for engine in settings.engines.values():
            keys.update(filter(_LOOKS_SECRET.search, names_in(" ".join([*engine.command, *engine.env.values()]))))
        hidden = keys | REDIRECTING_VARIABLES
        variables = {name: value for name, value in os.environ.items() if name not in hidden}
        secrets = tuple(value for name in keys if len(value := os.environ.get(name, "")) >= _SHORTEST_KEY)
        return cls(variables | {"GIT_TERMINAL_PROMPT": "0"}, secrets)

    def in_slot(self, slot: int, templates: Mapping[str, str]) -> Self:
        known = {**self.variables, "DEPUTE_SLOT": str(slot)}
        added = {name: expand(value, "`env` in [workspace]", known, bare=True) for name, value in templates.items()}
        return replace(self, variables=known | added)

    def in_sandbox(self, folder: Path) -> Self:
        return replace(self, variables={**places.redirections(folder, self.variables), **self.variables})

    def mask(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[masked]")
        return text
