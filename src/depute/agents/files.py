"""Reads agent and skill files, which are in Claude Code's format."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, get_args

from depute import text
from depute.agents import front_matter, servers
from depute.agents.definition import Agent, Effort, Skill
from depute.agents.front_matter import as_list, as_text
from depute.agents.grants import Grants
from depute.errors import UsageError

LONGEST = 200_000
LARGEST = 4 * LONGEST

# A typo in one of these keys would give the agent more than its author meant to.
_RESTRICTING = ("tools", "allowedTools", "disallowedTools", "ask", "permissionMode", "hooks", "isolation", "maxTurns")
_AGENT_FIELDS = (*_RESTRICTING, "name", "description", "model", "engine", "effort", "skills", "mcpServers")
_UNSUPPORTED = ("color", "memory", "background", "initialPrompt")
_SKILL_FIELDS = ("name", "description", "context", "agent", "model", "disable-model-invocation")


def load(path: Path, root: Path) -> Agent:
    source = _read(path)
    try:
        return _agent(source, path, root)
    except UsageError as problem:
        raise UsageError(f"{path}: {str(problem).rstrip('.')}{'' if str(problem).endswith('?') else '.'}") from None


def load_skill(path: Path) -> Skill:
    source = _read(path)
    try:
        document = front_matter.parse(source, _SKILL_FIELDS)
    except UsageError as problem:
        raise UsageError(f"{path}: {problem}.") from None
    fields = {key: as_text(value) for key, value in document.fields.items()}
    return Skill(
        name=fields.get("name") or path.parent.name,
        description=fields.get("description") or document.body.partition("\n\n")[0],
        text=document.body,
        folder=str(path.parent.resolve()),
        fork=fields.get("context", "").casefold() == "fork",
        agent=fields.get("agent") or None,
        model=fields.get("model") or None,
        offered=fields.get("disable-model-invocation", "").casefold() not in ("true", "yes"),
        problems=_ignored(fields, _SKILL_FIELDS),
    )


def _read(path: Path) -> str:
    source = text.visible(text.read(path, LARGEST))
    if len(source) > LONGEST:
        raise UsageError(f"{path} has {len(source):,} characters, and the limit is {LONGEST:,}.")
    return source


def _agent(source: str, path: Path, root: Path) -> Agent:
    document = front_matter.parse(source, _AGENT_FIELDS + _UNSUPPORTED, _RESTRICTING)
    fields = document.fields
    for key in fields.keys() - _AGENT_FIELDS:
        if meant := front_matter.resembles(key, _RESTRICTING):
            raise UsageError(f'unknown field "{key}". Did you mean "{meant}"?')
    plain = {key: as_text(value) for key, value in fields.items()}
    name = plain.get("name") or path.stem
    if not re.fullmatch(r"[\w.:+ -]{1,100}", name):
        raise UsageError(f'"{text.one_line(name, 40)}" is no name. Use letters, digits, dots and dashes')
    grants = Grants(name)
    grants.read(fields)
    mcp_servers = servers.grant(fields.get("mcpServers", []), grants, root)
    effort = plain.get("effort", "").casefold() or None
    if effort not in (None, *get_args(Effort)):
        grants.problems.append(f'the effort "{effort}" is not supported, and is ignored')
        effort = None
    return Agent.model_validate(
        vars(grants)
        | {key: plain.get(key) or None for key in ("engine", "model")}
        | {
            "version": hashlib.sha256(source.encode()).hexdigest()[:12],
            "path": str(path),
            "description": plain.get("description", ""),
            "prompt": document.body,
            "skills": as_list(fields.get("skills", "")),
            "mcp_servers": mcp_servers,
            "effort": effort,
            "max_turns": _max_turns(plain.get("maxTurns")),
            "isolated": _isolated(plain.get("isolation", "")),
            "problems": [*grants.problems, *_ignored(fields, _AGENT_FIELDS)],
        }
    )


def _max_turns(typed: str | None) -> int | None:
    if typed and not (typed.isdecimal() and int(typed) > 0):
        raise UsageError(f'maxTurns is "{typed}", and must be a whole number above 0')
    return int(typed) if typed else None


def _isolated(typed: str) -> bool:
    if typed.casefold() not in ("", "none", "worktree"):
        raise UsageError(f'isolation is "{typed}", and only "worktree" is supported')
    return typed.casefold() == "worktree"


def _ignored(fields: dict[str, Any], known: Collection[str]) -> tuple[str, ...]:
    return tuple(f'the field "{key}" is not supported, and is ignored' for key in fields if key not in known)
