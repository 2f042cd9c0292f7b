"""What the manual promises to programs, as one line for each fact.

`make promises` adds the new lines. To break a promise, delete its line, and put the upgrade step in CHANGELOG.md.
"""

import dataclasses
import inspect
import json
import re
from pathlib import Path

import pytest
import typer.main

import depute
import depute.testing
from depute.cli.app import COMMANDS, app, load
from depute.config import Settings
from depute.journal.summary import IssueRow
from depute.mcp_server import tools as mcp_tools
from depute.testing import ScriptedModel, turns
from depute.web.app import _PAGES

from support.facts import assert_kept, of_schema
from support.manual import PAGES
from support.project import CHECKS
from support.revising import revising, reword
from support.roles import BUILT, ask, builders, task, team, write
from support.servers.dashboard import Dashboard

WORDS = {word for page in PAGES for word in re.findall(r"[\w-]+", page.read_text())}


def is_in_the_manual(fact):
    """Whether the manual has every name in a fact. What it does not show is not promised."""
    subject = re.split(r" (?:may be|needs|is|in place|by name|=) ?|: ", fact)[0]
    return set(re.findall(r"[\w-]+", subject)) - {"toml", "takes", "has", "VALUE", "keyword"} <= WORDS


@pytest.fixture
def keeps(pytestconfig):
    def check(name, facts):
        documented = filter(is_in_the_manual, facts)
        assert_kept(Path(__file__).with_name(f"{name}.txt"), documented, pytestconfig.getoption("--promise"))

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
    top = typer.main.get_command(app)
    top.commands = {name: load(name) for name in COMMANDS}
    keeps("commands", of_command("depute", top))


def test_settings(keeps):
    keeps("settings", of_schema("toml", Settings.model_json_schema(), is_input=True))


def test_tools_and_pages(keeps):
    tools = [of_schema(f"mcp {tool.name}", tool.input_schema, is_input=True) for tool in mcp_tools.described()]
    keeps("servers", [*(fact for facts in tools for fact in facts), *(f"page {path}" for path in _PAGES)])


def of_json(name, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from of_json(f"{name}.{'*' if name.endswith('_by_model') else key}", inner)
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
