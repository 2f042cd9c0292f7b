"""Agents and skills, as pinned in the journal: fields may be added but never renamed."""

import re
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import BaseModel, ConfigDict

EVERYONE = "*"
"""In a roster: every agent that is found."""

CLAUDE_ALIASES = {
    "haiku": "claude-haiku-5-5",
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}

Effort = Literal["low", "medium", "high", "xhigh", "max"]


class Pinned(BaseModel):
    model_config = ConfigDict(frozen=True)


class McpServer(Pinned):
    """A command or a URL. `${NAME}` is filled in on connecting, so that no secret is pinned."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}


class Agent(Pinned):
    """An agent as its file defines it: a prompt, tools, and the agents that it may delegate to."""

    name: str
    version: str
    """A hash of the file's text."""
    path: str = ""
    description: str = ""
    prompt: str
    tools: tuple[str, ...] = ()
    """The names of the tools that the agent may use. Those of MCP tools may be patterns."""
    denied: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    """The tools that wait for a confirmation."""
    roster: tuple[str, ...] = ()
    """The agents that this one may delegate to: `name`, `name@version` or `EVERYONE`."""
    barred: tuple[str, ...] = ()
    """The agents that this one may not delegate to, whatever the roster says."""
    scripts: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    """The skills that are part of the agent's prompt from the start."""
    mcp_servers: dict[str, McpServer] = {}
    engine: str | None = None
    model: str | None = None
    effort: Effort | None = None
    max_turns: int | None = None
    isolated: bool = False
    problems: tuple[str, ...] = ()
    """What the agent's file asks for and does not get."""

    def may_use(self, tool: str) -> bool:
        return _matches(tool, self.tools) and not _matches(tool, self.denied)

    def must_ask(self, tool: str) -> bool:
        return _matches(tool, self.ask)


class Skill(Pinned):
    """A skill: instructions that an agent can load when it needs them."""

    name: str
    description: str
    text: str
    folder: str
    fork: bool = False
    """Whether the skill runs as a thread of its own."""
    agent: str | None = None
    model: str | None = None
    offered: bool = True
    """Whether a model may choose to use the skill."""
    problems: tuple[str, ...] = ()

    def instructions(self, arguments: str = "") -> str:
        text = self.text.replace("${CLAUDE_SKILL_DIR}", self.folder)
        if "$ARGUMENTS" in text:
            text = text.replace("$ARGUMENTS", arguments)
        elif arguments:
            text += f"\n\nArguments: {arguments}"
        return f'<skill name="{self.name}" folder="{self.folder}">\n{text}\n</skill>'


def tool_name(typed: str) -> str:
    """A name or a pattern as a model is given it. Providers take only letters, digits, dashes and underscores."""
    return re.sub(r"[^\w*-]", "_", typed, flags=re.ASCII)


def _matches(tool: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(tool, tool_name(pattern)) for pattern in patterns)
