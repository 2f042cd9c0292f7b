"""What a work costs with this code, beside an earlier commit of depute that is installed for the run.

The two take turns, so that a busy moment slows both. CLONE is any Python project whose tests run with pytest.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import fan_out
import pipeline
from scratch import Repository, installed, repository

from depute.testing import Reply, Request, Result, ScriptedModel, ToolCall, turns

ROOT = Path(__file__).parents[1]
INDEX_SETTINGS = (
    "PIP_INDEX_URL",
    "PIP_CERT",
    "PIP_FIND_LINKS",
    "PIP_TRUSTED_HOST",
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
)
TEST = "import part_{n}\n\n\ndef test_value():\n    assert part_{n}.VALUE == {n}\n"

Figures = dict[str, float]


def using(programs: Path, project: Repository) -> Repository:
    index = {name: os.environ[name] for name in INDEX_SETTINGS if name in os.environ}
    return replace(project, env={**project.env, **index, "PATH": f"{programs}{os.pathsep}{project.env['PATH']}"})


def schedule(programs: Path) -> Figures:
    stopwatch = pipeline.Stopwatch()
    script = pipeline.script(pipeline.one_before, pipeline.INSTANT)
    with (
        ScriptedModel({role: stopwatch.timed(reply) for role, reply in script.items()}) as model,
        repository(model, pipeline.FILES, pipeline.INSTANT.settings) as project,
    ):
        pipeline.work(using(programs, project))
    return {"Twelve tasks, times their critical path": stopwatch.span / pipeline.CRITICAL_PATH}


def start(programs: Path) -> Figures:
    """The CPU time of the process and of the children that have ended, when its first request arrives."""
    ticks = []

    def specifier(request: Request) -> Reply:
        ticks.append(sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:17])))
        return script["specifier"](request)

    script = pipeline.script(pipeline.one_before, pipeline.INSTANT)
    with (
        ScriptedModel({**script, "specifier": specifier}) as model,
        repository(model, pipeline.FILES, pipeline.INSTANT.settings) as project,
    ):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = subprocess.Popen(
            ["depute", "work", "Go."], cwd=project.root, env=using(programs, project).env, **quiet
        )
        process.wait()
    return {"CPU seconds before the first request": ticks[0] / os.sysconf("SC_CLK_TCK")}


def one_task(programs: Path, options: argparse.Namespace) -> Figures:
    """Two works in a row, each of one task whose builder runs its test. The model takes no time."""
    tracked = subprocess.check_output(["git", "-C", options.clone, "archive", "HEAD"])
    settings = f"[workspace]\nsetup = {options.setup!r}\n[checks]\ntest = {options.check!r}\n"
    figures = {}
    with ScriptedModel(small_change(1, options.check)) as model, repository(model, {}, settings) as made:
        project = using(programs, made)
        subprocess.run(["tar", "-x", "--exclude=depute.toml"], input=tracked, cwd=project.root, check=True)
        project.run("git", "add", "--all")
        project.run("git", "commit", "--message=The project")
        for number, name in enumerate(["Seconds for a work of one task", "Seconds for the next work"], 1):
            model.script, started = small_change(number, options.check), time.perf_counter()
            if not (status := project.depute("work", "Add a part.", "--auto"))["verified"]:
                raise SystemExit(f"The work did not go as scripted: {status}")
            figures[name] = time.perf_counter() - started
    return figures


def small_change(number: int, check: str) -> dict[str, Callable[[Request], Reply]]:
    """The specifier gives the one task itself, if its result has a place for that."""
    task = {"title": "Add a part", "description": "Write a module and its test.", "verify": [f"{check} -k test_value"]}
    requirement = {"title": "Add a part", "summary": "It needs one.", "criteria": [{"id": "AC-1", "text": "It is in."}]}
    files = {f"part_{number}.py": f"VALUE = {number}\n", f"tests/test_part_{number}.py": TEST.format(n=number)}
    writes = [ToolCall("Write", file_path=path, content=text) for path, text in files.items()]

    def specifier(request: Request) -> Reply:
        may_plan = any("task" in tool["function"]["parameters"]["properties"] for tool in request.body["tools"])
        return Result(**requirement, **({"task": task} if may_plan else {}))

    return {
        "specifier": specifier,
        "planner": turns(Result(design="One module.", tasks=[{"id": "TASK-01", "criteria": ["AC-1"], **task}])),
        "builder": turns(writes, ToolCall("Bash", command=check), Result(what="Added it.", why="It was asked for.")),
        "verifier": turns(Result(verdict="pass", criteria=[{"id": "AC-1", "met": True, "evidence": "It passed."}])),
        "reviewer": turns(Result(findings=[])),
    }


def fanned_out(programs: Path, peer_seconds: float) -> Figures:
    jobs = fan_out.SIZES[-1]
    with (
        ScriptedModel(fan_out.script(jobs)) as model,
        repository(model, fan_out.FILES, fan_out.limits(jobs)) as project,
    ):
        seconds = fan_out.timed(using(programs, project), "depute", "run", "coordinator", "Go.")["CPU s"]
        fan_out.require_every_summary(model, jobs)
    return {f"Fan-out of {jobs:,}, times the peer's CPU": seconds / peer_seconds}


def compare(measure: Callable[[Path], Figures], versions: list[Path], runs: int) -> None:
    rounds = [[measure(programs) for programs in versions] for _ in range(runs)]
    for name in rounds[0][0]:
        before, now = (statistics.median(each[name] for each in figures) for figures in zip(*rounds, strict=True))
        print(f"{name:44}{before:8.2f}{now:8.2f}{now / before:8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision", help="the earlier commit of depute")
    parser.add_argument("clone", type=Path)
    parser.add_argument("--setup", required=True, help="installs the clone's project")
    parser.add_argument("--check", required=True, help="runs its tests, with the top folder on Python's path")
    options = parser.parse_args()
    constraints = f"--constraint={ROOT / 'constraints.txt'}"
    with installed(constraints, f"git+{ROOT.as_uri()}@{options.revision}") as earlier, installed(fan_out.PEER) as peer:
        versions = [earlier, Path(sys.executable).parent]
        print(f"{'':44}{options.revision[:7]:>8}{'now':>8}{'ratio':>8}")
        compare(schedule, versions, runs=3)
        compare(start, versions, runs=5)
        compare(lambda programs: one_task(programs, options), versions, runs=1)
        peer_seconds = fan_out.measure_peer(fan_out.SIZES[-1], str(peer / "python"))["peer CPU s"]
        compare(lambda programs: fanned_out(programs, peer_seconds), versions, runs=1)


if __name__ == "__main__":
    main()
