"""The manual's examples are true."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer.main

from depute import config
from depute.cli.app import app
from depute.testing import Result, turns

from support.roles import BUILT, ask, plan, requirement, task, team, write_part

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_example_of_settings_is_valid():
    examples = [block for block in blocks("toml") if "mcp_servers" not in block]  # That one is Codex's.
    assert len(examples) > 10
    for example in examples:
        config.parse(example)


def test_every_example_of_a_command_is_one_that_depute_takes():
    lines = [line for block in blocks("sh") for line in block.replace("\\\n", "").splitlines()]
    examples = [shlex.split(line.partition(" | ")[0], comments=True) for line in lines if line.startswith("depute ")]
    assert len(examples) > 30
    for _, *words in examples:
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("depute", words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.slow
def test_the_first_steps_run_as_they_are_written(project):
    (steps,) = [block for block in blocks("sh", [ROOT / "docs" / "getting-started.md"]) if "depute demo" in block]
    done = subprocess.run(["bash", "-ec", steps], cwd=project.scratch, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("green owes 18.83\n")


@pytest.mark.slow
def test_the_readmes_steps_run_as_they_are_written(project, model):
    def specifier(request):
        criteria = requirement(["AC-1"]).fields["criteria"]
        more = [{"id": "AC-2", "text": "Part 2 exists."}] * ("Leave out empty rows" in request.text)
        return Result(title="Export", summary="", criteria=criteria + more)

    def builder(request):
        return turns(*[ask()] * (request.attempt == 1 and request.task == "TASK-01"), write_part(request), BUILT)(
            request
        )

    def planner(request):
        return plan(task(2) if "AC-2" in request.text else task(1))

    script = team(specifier=specifier, planner=planner, builder=builder)
    project.prepare(script, {"Makefile": "test:\n\ttrue\n"}, settings="[checks]")
    lines = [line for block in blocks("sh", [ROOT / "README.md"]) for line in block.splitlines()]
    steps = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("depute ")]
    steps = [step for step in steps if step[0] not in ("work-on", "run", "map", "flow")]
    assert [step[0] for step in steps] == ["init", "work", "merge", "overturn", "revise", "verify"]

    for step in steps:
        code = project.start(*step, *["--yes"] * (step[0] == "verify")).wait()
        while code == 3:  # A person would say yes on the spot.
            code = project.start("approve", "WORK-01").wait()
        assert code == 0, project.processes[-1].stderr

    assert "holds" in project.processes[-1].stdout
    assert project.status().json["revision"] == 3


def test_the_example_of_a_script_runs(project):
    agents = {
        f".depute/agents/{name}.md": f"---\nname: {name}\ndescription: It\n---\nGo." for name in ("auditor", "upgrader")
    }
    files = agents | {"upgrade.py": blocks("python", [ROOT / "docs" / "scripts.md"])[0]}
    project.prepare({"auditor": turns(Result(safe=False)), "upgrader": turns("Upgraded.")}, files)

    project.depute("flow", "upgrade.py", "package=rich", expect=3)

    assert project.depute("answer", "RUN-01", "yes", "--json").json["result"] == "Upgraded."


@pytest.mark.slow
def test_the_example_of_a_test_passes(tmp_path):
    example = {}
    exec(blocks("python", [ROOT / "docs" / "testing.md"])[0], example)
    example["test_a_wrong_greeting_is_sent_back"](tmp_path)
