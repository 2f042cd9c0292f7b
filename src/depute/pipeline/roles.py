"""The built-in roles: their prompts, their tools, and the project's instructions that each is given."""

from pathlib import Path

from depute import detection, text
from depute.agents import files, references
from depute.agents.catalog import Catalog
from depute.agents.definition import Agent
from depute.agents.grants import STANDARD
from depute.config import FILE_NAME, Settings
from depute.pipeline import instructions
from depute.pipeline.state.request import WorkOptions
from depute.runtime.startup.pinned import BUILT_IN_ROLES, RunConfig
from depute.workspace.location import Location


def run_config(
    location: Location, settings: Settings, *, detect: bool = True, instead: Agent | None = None
) -> RunConfig:
    """The configuration of a work, with every role in its catalog. `instead` replaces the role of its name.

    The project's reference files go into each role's prompt, because providers cache that part of a request.
    """
    root = location.root
    general = [name for name in instructions.NAMES if (root / name).is_file()][:1]
    cuts = {name: _cut(root, name) for name in dict.fromkeys([*general, *settings.references])}
    catalog = Catalog.of(root)
    for name in BUILT_IN_ROLES:
        agent = instead if instead and instead.name == name else role(name, root)
        rubric = [f"The rubric:\n\n{_rubric(root)}"] if name in ("reviewer", "auditor") else []
        given = [f'<reference file="{file}">\n{cut[name]}\n</reference>' for file, cut in cuts.items() if cut[name]]
        preface = ["The project's own rules follow. Keep to them."] if given else []
        catalog.agents[name] = agent.model_copy(
            update={"prompt": "\n\n".join([agent.prompt, *rubric, *preface, *given])}
        )
    completed = detection.complete(settings, root) if detect else settings
    gathered = RunConfig.gathered(location, completed, catalog, BUILT_IN_ROLES)
    if completed != settings:
        gathered.warnings.append(_detected(settings, completed))
    return gathered


def needed(settings: Settings, options: WorkOptions) -> list[str]:
    wanted = {
        "investigator": options.issue is not None and not options.is_pull,
        **dict.fromkeys(("specifier", "planner"), not options.has_no_planner),
        **dict.fromkeys(("builder", "verifier"), True),
        "reviewer": settings.review.enabled,
        "auditor": settings.review.enabled and settings.review.cross_check,
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def role(name: str, root: Path) -> Agent:
    """A built-in role, as changed by the user's agent file of the same name.

    That file may replace the prompt, narrow the tools, and add agents to delegate to.
    """
    built_in = files.load(Path(__file__).with_name("prompts") / f"{name}.md", root)
    own = root / ".depute" / "agents" / f"{name}.md"
    if not own.is_file():
        return built_in
    custom = files.load(own, root)
    tools = [tool for tool in custom.tools if tool in built_in.tools or tool not in STANDARD]
    tools.append("ask_decision")
    if "Skill" in custom.tools and custom.tools != STANDARD:
        tools.append("Skill")
    fixed = {"name": name, "tools": tuple(dict.fromkeys(tools)), "isolated": False}
    return custom.model_copy(update=fixed | {"prompt": custom.prompt or built_in.prompt})


def _detected(given: Settings, completed: Settings) -> str:
    found = [f"{name} `{check.run}`" for name, check in completed.checks.items()]
    if completed.workspace.setup != given.workspace.setup:
        found.append(f"setup `{completed.workspace.setup}`")
    return f"No [checks] are set, so these were detected: {'; '.join(found)}. `depute init` puts them in {FILE_NAME}."


def _rubric(root: Path) -> str:
    own = root / ".depute" / "rubric.md"
    return text.read(own if own.is_file() else Path(__file__).with_name("prompts") / "rubric.md").strip()


def _cut(root: Path, name: str) -> dict[str, str]:
    """Each role's part of a reference file. Imports come after the cut, or their headings would end a section."""
    parts = references.cut(name, text.read(root / name, 4 * instructions.LONGEST), BUILT_IN_ROLES)
    whole = {part: instructions.with_imports(root, name, part) for part in set(parts.values())}
    return {role: whole[part] for role, part in parts.items()}
