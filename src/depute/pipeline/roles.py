"""The built-in roles, each with what it must know of the project."""

from pathlib import Path

from depute import text
from depute.agents import files, references
from depute.agents.definition import Agent
from depute.config import Settings
from depute.errors import UsageError

ROLES = ("specifier", "planner", "builder", "verifier")
INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
LONGEST_REFERENCE = 200_000


def load(root: Path, settings: Settings) -> dict[str, Agent]:
    """The references join each role's prompt: that is the part of a request which providers cache."""
    instructions = [name for name in INSTRUCTIONS if (root / name).is_file()][:1]
    cuts = {name: _cut(root, name) for name in dict.fromkeys([*instructions, *settings.references])}
    roles = {}
    for name in ROLES:
        role = files.load(Path(__file__).with_name("prompts") / f"{name}.md")
        if (own := root / ".depute" / "agents" / f"{name}.md").is_file():
            custom = files.load(own)
            role = role.model_copy(update=custom.model_dump(include={"prompt", "version", "engine", "model"}))
        given = [f'<reference file="{file}">\n{cut[name]}\n</reference>' for file, cut in cuts.items() if cut[name]]
        preface = ["The project's own rules follow. Keep to them."] if given else []
        roles[name] = role.model_copy(update={"prompt": "\n\n".join([role.prompt, *preface, *given])})
    return roles


def _cut(root: Path, name: str) -> dict[str, str]:
    source = text.read(root / name)
    if len(source) > LONGEST_REFERENCE:
        raise UsageError(f"{name} has {len(source):,} characters, and the limit is {LONGEST_REFERENCE:,}. Shorten it.")
    return references.cut(name, source, ROLES)
