"""What programs may rely on, as one line for each fact. A line that a release has had is never taken out.

`make promises` adds the lines that are new.
"""

import dataclasses
import inspect
import json
from pathlib import Path

import pytest

import depute
import depute.pipeline.state.events
import depute.testing
from depute.cli.app import COMMANDS, load
from depute.config import Settings
from depute.journal import events
from depute.journal.summary import IssueRow
from depute.mcp_server import tools as mcp_tools
from depute.testing import ScriptedModel, turns
from depute.web.app import _PAGES

from support.project import CHECKS
from support.revising import revising, reword
from support.roles import BUILT, ask, builders, task, team, write
from support.servers.dashboard import Dashboard


@pytest.fixture
def keeps(pytestconfig):
    def check(name, facts):
        file, facts = Path(__file__).with_name(f"{name}.txt"), set(facts)
        promised = set(file.read_text().splitlines())
        if pytestconfig.getoption("--promise"):
            promised |= facts
            file.write_text("".join(f"{line}\n" for line in sorted(promised)))
        assert sorted(promised - facts) == [], "These were promised, and no longer hold."
        assert sorted(facts - promised) == [], "These are new. If they are meant for good, run `make promises`."

    return check


def of_signature(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    needed = [each.name for each in parameters if each.default is each.empty and "VAR" not in each.kind.name]
    yield f"{name} {'is awaited and ' * inspect.iscoroutinefunction(function)}needs {needed}"
    for place, each in enumerate(parameters, 1):
        if "POSITIONAL" in each.kind.name:
            yield f"{name} takes {each.name} in place {place}{' and on' * ('VAR' in each.kind.name)}"
        if "KEYWORD" in each.kind.name:
            yield f"{name} takes {'any keyword' if 'VAR' in each.kind.name else f'{each.name} by name'}"
        if each.default is not each.empty:
            yield f"{name} has {each.name} = {each.default!r}"


def of_class(name, kind):
    if issubclass(kind, Exception):
        yield from (f"{name} is a kind of {base.__name__}" for base in kind.__mro__[1:-1])
        return
    if kind is not depute.Flow:  # Only depute makes one.
        yield from of_signature(name, kind)
    if dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    for member, value in vars(kind).items():
        if not member.startswith("_"):
            yield from of_signature(f"{name}.{member}", value) if callable(value) else [f"{name}.{member}"]


def test_python(keeps):
    def facts():
        for module in (depute, depute.testing):
            for short in module.__all__:
                name, value = f"{module.__name__}.{short}", getattr(module, short)
                yield name
                if inspect.isfunction(value):
                    yield from of_signature(name, value)
                elif inspect.isclass(value):
                    yield from of_class(name, value)
        with ScriptedModel({}) as model:
            yield from (f"depute.testing.ScriptedModel.{name}" for name in vars(model) if not name.startswith("_"))

    keeps("python", facts())


def of_command(name, command):
    shown = [each for each in command.params if not each.hidden]
    arguments = [each for each in shown if each.param_type_name == "argument"]
    yield f"{name} needs {['argument' if each in arguments else each.opts[0] for each in shown if each.required]}"
    yield from (f"{name} takes an argument in place {place}" for place in range(1, len(arguments) + 1))
    for each in shown:
        if each not in arguments:
            value = "" if each.is_flag else f" VALUE{'...' * each.multiple}"
            yield from (f"{name} {spelling}{value}" for spelling in each.opts)
    for short, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from of_command(f"{name} {short}", inner)


def test_commands(keeps):
    keeps("commands", (fact for name in COMMANDS for fact in of_command(f"depute {name}", load(name))))


def places(name, schema, definitions):
    """Every value that a JSON schema describes, with its path."""
    yield name, schema
    inner = [(name, each) for each in schema.get("anyOf", [])]
    inner += [(name, definitions[schema["$ref"].rpartition("/")[2]])] if "$ref" in schema else []
    inner += [(f"{name}.{key}", each) for key, each in schema.get("properties", {}).items() if key != "native"]
    inner += [(f"{name}[]", schema.get("items")), (f"{name}.*", schema.get("additionalProperties"))]
    for path, each in inner:
        if isinstance(each, dict):
            yield from places(path, each, definitions)


def of_schema(top, whole, *, is_input):
    """What a program may pass in must stay allowed, and what it is given must stay there."""
    for name, schema in places(top, whole, whole.get("$defs")):
        yield from (f"{name} may be {json.dumps(value)}" for value in schema.get("enum", []))
        if schema.get("type", "null") != "null":
            yield f"{name}: {schema['type']}"
        if is_input and "properties" in schema:
            yield f"{name} needs {schema.get('required', [])}"
        if is_input and isinstance(schema.get("default"), str | int | float):
            yield f"{name} = {json.dumps(schema['default'])}"


def test_settings(keeps):
    keeps("settings", of_schema("toml", Settings.model_json_schema(), is_input=True))


def test_events(keeps):
    schemas = {name: kind.model_json_schema() for name, kind in events._TYPES.items() if not kind.__subclasses__()}
    keeps("events", (fact for name, schema in schemas.items() for fact in of_schema(name, schema, is_input=False)))


def test_tools_and_pages(keeps):
    tools = [of_schema(f"mcp {tool.name}", tool.input_schema, is_input=True) for tool in mcp_tools.described()]
    keeps("servers", [*(fact for facts in tools for fact in facts), *(f"page {path}" for path in _PAGES)])


def of_json(name, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from of_json(f"{name}.{key}", inner)
    elif isinstance(value, list):
        yield f"{name}: list"
        for inner in value:
            yield from of_json(f"{name}[]", inner)
    else:
        yield name
        if value is not None:
            yield name + {bool: ": boolean", str: ": string"}.get(type(value), ": number")


@pytest.mark.slow
def test_json(keeps, project, model):
    facts = set()

    def run(*args, expect=0, prints=None):
        facts.update(of_json(prints or args[0], project.depute(*args, "--json", expect=expect).json))

    script = team(task(1), builder=builders(TASK_01=turns(write("part-1.txt", "1\n"), ask(), BUILT)))
    agents = {
        ".depute/agents/clerk.md": "---\nname: clerk\ndescription: Files\n---\nFile.",
        ".depute/agents/odd.md": "-",
    }
    files = {**agents, "rows.csv": "n\n1\n", "greeting.txt": "hello\n", "Makefile": "test:\n\ttrue\n"}
    project.prepare(script | {"clerk": turns("Filed.")}, files, f"notify = 'echo $DEPUTE_JSON >../told'\n{CHECKS}")
    project.gated(expect=3)
    run("status", "WORK-01", prints="ID")
    facts.update(of_json("notification", json.loads((project.scratch / "told").read_text())))
    run("open", "WORK-01", "TASK-01")
    run("gc")
    run("answer", "WORK-01", "1", prints="ID")
    run("verify", "WORK-01", "--yes")
    run("overturn", "WORK-01", "D-01", "2", "--auto", prints="ID")
    reword(project, "Part 1 exists.", "Part 1 says one.")
    run("status", "WORK-01", prints="ID")
    revising(model)
    run("revise", "WORK-01", expect=3, prints="ID")
    run("map", "clerk", "rows.csv", "--task", "File {n}.", prints="ID")
    run("threads", "WORK-01")
    run("agents", "list", prints="agents list")
    run("agents", "show", "clerk", prints="agents show")
    run("doctor")
    facts.update(of_json("ui", json.loads(Dashboard(project).process.stdout)))
    facts.update(f"ID.issues[].{field.name}" for field in dataclasses.fields(IssueRow))
    facts.update(f"status.{key}" for key in project.depute("status", "--json").json)
    facts.update(f"log.{key}" for key in project.events()[0] if key in ("seq", "time", "type", "thread"))
    (project.root / "depute.toml").unlink()
    run("init")

    keeps("json", facts)
