"""What a repository's agents need consent for: MCP servers, scripts, and files that lie outside the repository."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from depute.agents import servers
from depute.agents.definition import Agent, Skill
from depute.runtime.startup.script_imports import neighbours
from depute.workspace.consent import Permission
from depute.workspace.trusted_settings import leading_out

_READ = ("AGENTS.md", "CLAUDE.md", ".depute/rubric.md")
_WRITTEN = (".depute", ".depute/works", ".depute/runs")


def of(root: Path, agents: Iterable[Agent], skills: Iterable[Skill], scripts: Mapping[str, str]) -> list[Permission]:
    """The permissions for a run with these agents and skills. `scripts` has the text of the agents' scripts."""
    own = Path.home() / ".claude"
    found, files = [], [*(root / name for name in _READ), *sorted(root.glob(".depute/domains/*"))]
    for agent in agents:
        is_users = Path(agent.path).is_relative_to(own / "agents")
        found += [*_servers(root, agent, is_users), *_scripts(root, agent, is_users, scripts)]
        if any(Path(agent.path).is_relative_to(root / home) for home in (".depute", ".claude")) and not is_users:
            files.append(Path(agent.path))
    folders = {skill.folder for skill in skills}
    for home in {root / ".depute", root / ".claude"} - {own}:
        files += [path for path in home.glob("skills/*/SKILL.md") if str(path.parent.resolve()) in folders]
        files += [path for path in home.glob("skills/*") if str(path.resolve()) in folders]
    return [
        *found,
        *leading_out(sorted(files), root, "is given to models"),
        *leading_out(_WRITTEN, root, "gets depute's documents"),
    ]


def _servers(root: Path, agent: Agent, is_users: bool) -> Iterator[Permission]:
    """The agent's MCP servers that the repository defines. Even a user's own agent can name one in .mcp.json."""
    for name, server in agent.mcp_servers.items():
        is_shared = servers.is_shared(name, server, root)
        if is_shared or not is_users:
            effect = "is run outside the sandbox" if server.command else "is sent tool calls, and these headers"
            file = servers.FILE_NAME if is_shared else _short(agent.path, root)
            yield Permission(f"mcpServers.{name}", server.model_dump(mode="json", exclude_defaults=True), file, effect)


def _scripts(root: Path, agent: Agent, is_users: bool, texts: Mapping[str, str]) -> Iterator[Permission]:
    for name in agent.scripts:
        if name in texts and (not is_users or (root / name).is_relative_to(root)):
            yield of_script(root, name, texts[name], _short(agent.path, root))


def of_script(root: Path, name: str, text: str, file: str = "") -> Permission:
    """The permission for a script with this text, and for the modules beside it as they are now."""
    imported = {_short(str(path), root): source for path, source in neighbours(root / name, text).items()}
    sources = {name: text.encode(), **imported}
    hashes = {path: f"sha256:{hashlib.sha256(source).hexdigest()}" for path, source in sources.items()}
    effect = "is Python that runs inside depute, outside the sandbox. Read these files"
    return Permission(f"Flow({name})", hashes, file, effect)


def _short(path: str, root: Path) -> str:
    return path.removeprefix(f"{root}/")
