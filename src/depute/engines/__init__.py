"""Engines, which run an agent's thread through a model's API or through an agent program."""

from importlib import import_module

from depute.config import FILE_NAME, Settings
from depute.engines.engine import Engine
from depute.errors import UsageError
from depute.text import suggestion

BUILT_IN = ("claude-code", "codex", "api")
"""The engines that need no settings, in the order in which they are tried when no engine is set."""

# The module and class of each kind. They are imported on first use, because each takes a second or more to load.
_KINDS = {
    "api": ("depute.engines.api.engine", "ApiEngine"),
    "claude-code": ("depute.engines.programs.claude_code", "ClaudeCode"),
    "codex": ("depute.engines.programs.codex", "Codex"),
    "acp": ("depute.engines.programs.acp", "Acp"),
    "mcp": ("depute.engines.programs.mcp", "Mcp"),
}


def create(name: str, settings: Settings) -> Engine:
    """Build the engine of this name, which is built in or has an `[engines]` table in the settings."""
    table = settings.engines.get(name)
    if table is None and name not in BUILT_IN:
        hint = suggestion(name, dict.fromkeys([*BUILT_IN, *settings.engines]))
        raise UsageError(f'There is no engine "{name}". {hint} To add one, give it an [engines] table in {FILE_NAME}.')
    kind = table.kind if table and table.kind else name
    if kind not in _KINDS:
        raise UsageError(f'[engines.{name}] in {FILE_NAME} needs kind = "acp" or "mcp".')
    module, class_name = _KINDS[kind]
    engine: Engine = getattr(import_module(module), class_name)(name, settings)
    return engine
