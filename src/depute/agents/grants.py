"""What an agent file allows. Whatever can't be honoured exactly is narrowed, and reported."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from depute.agents.definition import EVERYONE, tool_name
from depute.agents.front_matter import as_list, as_text, resembles
from depute.errors import UsageError

STANDARD = ("Read", "Write", "Edit", "Glob", "Grep", "Bash", "Skill", "ask_decision")
CHANGING = ("Write", "Edit", "Bash", "mcp__*")

_NAMES = {name.casefold(): name for name in (*STANDARD, "Agent", "SendMessage", "Flow")} | {"task": "Agent"}
_EVERY_TOOL = ("*", "all", "all tools")
_NEGATIONS = {"except", "excluding", "but", "no", "not", "never", "without", "minus"}

# What would have asked for permission in each of Claude Code's modes. In `plan` it is not allowed at all.
_ASKED_IN_MODE = {"bypasspermissions": (), "acceptedits": ("Bash", "mcp__*")}


@dataclass
class Grants:
    """The tools and roster that an agent file grants, with the problems found in it."""

    name: str
    tools: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    ask: list[str] = field(default_factory=list)
    roster: list[str] = field(default_factory=list)
    barred: list[str] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def read(self, fields: dict[str, Any]) -> None:
        listed = fields.get("tools", fields.get("allowedTools", "*"))
        for item in STANDARD if as_text(listed).casefold() in _EVERY_TOOL else as_list(listed):
            self._allow(item)
        for item in as_list(fields.get("disallowedTools", "")):
            self._deny(item)
        asked = fields.get("ask", "")
        for item in ["*"] if as_text(asked).casefold() in (*_EVERY_TOOL, "true", "yes", "always") else as_list(asked):
            self.ask += self._restricted(item, "ask", "every call of it waits for a confirmation")
        self._stand_in_for_guards(fields)
        self.scripts = [path for path in self.scripts if not {"*", _script_name(path)} & set(self.denied)]
        if {"*", "Agent"} & set(self.denied):
            self.roster = []
        if self.roster:
            self.tools += ["Agent", "SendMessage"]

    @property
    def _script_names(self) -> tuple[str, ...]:
        return tuple(map(_script_name, self.scripts))

    def _allow(self, item: str) -> None:
        if item.casefold().rstrip(":") in _NEGATIONS:
            raise UsageError(f'tools lists what is allowed, and can\'t say "{item}". Use disallowedTools for the rest')
        name, inner = _split(item)
        if name == "Agent":
            entries = [EVERYONE] if inner is None else as_list(inner)
            self.roster += [self.name if entry == "self" else entry for entry in entries]
        elif name == "Flow" and inner:
            self.scripts += [path.strip() for path in inner.split(",")]
        elif name is None or name == "Flow":
            self.problems.append(f'the tool "{item}" is not supported, and is left out')
        elif inner is not None:
            self.problems.append(f'"{item}" can\'t be limited by its arguments, so it is left out')
        else:
            self.tools.append(name)

    def _deny(self, item: str) -> None:
        name, inner = _split(item)
        if name == "Agent" and inner:
            self.barred += [self.name if entry == "self" else entry.partition("@")[0] for entry in as_list(inner)]
        else:
            self.denied += self._restricted(item, "disallowedTools", "the whole tool is denied")

    def _restricted(self, item: str, key: str, instead: str) -> list[str]:
        name, inner = _split(item)
        if item == "*" or tool_name(item) in self._script_names:
            return [tool_name(item)]
        if name == "Flow":
            return [_script_name(path) for path in (inner.split(",") if inner else self.scripts)]
        if name is None:
            if meant := resembles(item.partition("(")[0], _NAMES.values()):
                raise UsageError(f'{key} names the unknown tool "{item}". Did you mean "{meant}"?')
            self.problems.append(f'{key} names the tool "{item}", which is not supported')
            return []
        if inner is not None:
            self.problems.append(f'{key} can\'t match "{item}" by its arguments, so {instead}')
        return [name]

    def _stand_in_for_guards(self, fields: dict[str, Any]) -> None:
        """Replace hooks and permission modes, which depute does not run, with confirmations by a person."""
        mode = as_text(fields.get("permissionMode", "bypassPermissions"))
        if mode.casefold() == "plan":
            self.denied += CHANGING + self._script_names
            self.problems.append(
                'permissionMode "plan" is not supported, so the agent gets no tool that changes things'
            )
        elif "permissionMode" in fields:
            asked = _ASKED_IN_MODE.get(mode.casefold(), CHANGING)
            asked += self._script_names if asked else ()
            self.ask += asked
            waiting = f", so {', '.join(asked)} wait for a confirmation" if asked else ""
            self.problems.append(f'permissionMode "{mode}" is not supported{waiting}')
        if hooks := fields.get("hooks"):
            if "PreToolUse" in as_text(hooks):
                self.ask += CHANGING + self._script_names
                self.problems.append("hooks are not run, so tools that change things wait for a confirmation")
            else:
                self.problems.append("hooks are not run")


def _script_name(path: str) -> str:
    return tool_name(Path(path.strip()).stem)


def _split(item: str) -> tuple[str | None, str | None]:
    """Split an entry such as `Agent(reviewer)` into the tool's name, if it is a known one, and the text in brackets."""
    word, bracket, inner = (part.strip() for part in item.partition("("))
    if word.startswith("mcp__"):
        name: str | None = word if word.count("__") > 1 or word.endswith("*") else f"{word}__*"
    else:
        name = _NAMES.get(word.casefold())
    return name, inner.removesuffix(")") if bracket else None
