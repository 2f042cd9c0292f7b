"""Engines run threads. This package holds the protocol and one module for each kind."""

from importlib import import_module

from depute.config import FILE_NAME, Settings
from depute.engines.engine import Engine
from depute.errors import UsageError
from depute.text import suggestion

BUILT_IN = ("claude-code", "codex", "api")
"""In the order in which they are tried when no engine is set."""

# By name, because each one's imports take a second or more.
_KINDS = {
    "api": ("depute.engines.api.engine", "ApiEngine"),
    "claude-code": ("depute.engines.programs.claude_code", "ClaudeCode"),
    "codex": ("depute.engines.programs.codex", "Codex"),
    "acp": ("depute.engines.programs.acp", "Acp"),
    "mcp": ("depute.engines.programs.mcp", "Mcp"),
}


def create(name: str, settings: Settings) -> Engine:
    table = settings.engines.get(name)
    if table is None and name not in BUILT_IN:
        hint = suggestion(name, dict.fromkeys([*BUILT_IN, *settings.engines]))
        raise UsageError(f'There is no engine "{name}". {hint} To add one, give it an [engines] table in {FILE_NAME}.')
    kind = (table and table.kind) or name
    if kind not in _KINDS:
        raise UsageError(f'[engines.{name}] in {FILE_NAME} needs kind = "acp" or "mcp".')
    module, class_name = _KINDS[kind]
    engine: Engine = getattr(import_module(module), class_name)(name, settings)
    return engine
