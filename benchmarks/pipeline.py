"""What depute adds to a model's own time, how soon `status` answers, and how much of every request is fixed.

Figures are printed beside their targets. A missed target is not an error, because timings depend on the machine.
"""

import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from scratch import Repository, repository

from depute.testing import Reply, Request, Result, Script, ScriptedModel, ToolCall, turns

LAYERS = 3
WIDTH = 4
REPLY_SECONDS = 1
RUNS = 3
STATUS_CALLS = 15

NUMBERS = range(1, LAYERS * WIDTH + 1)
# One reply each from the specifier and the planner, and in each layer two from a builder and one from a verifier.
CRITICAL_PATH = (2 + LAYERS * 3) * REPLY_SECONDS
REQUESTS = 2 + len(NUMBERS) * 3

FILES = {"test_start.py": "import unittest\n\n\nclass Start(unittest.TestCase):\n    def test_runs(self): ...\n"}


TEST = """\
import unittest

import part_{number}


class Part(unittest.TestCase):
    def test_value(self):
        self.assertEqual(part_{number}.VALUE, {number})
"""


@dataclass(frozen=True)
class Checks:
    name: str
    project: str
    verify: str

    @property
    def settings(self) -> str:
        return f'[checks]\ntests = "{self.project}"\n[limits]\nparallel = {WIDTH}\n'


INSTANT = Checks("checks that take no time", "test -f test_start.py", "test -f part_{number}.py")
UNITTEST = Checks("unittest as the checks", "python -m unittest", "python -m unittest test_part_{number}")

Needs = Callable[[int], list[int]]
"""The tasks that a task depends on."""


def one_before(number: int) -> list[int]:
    return [number - WIDTH] if number > WIDTH else []


def layer_before(number: int) -> list[int]:
    """The hardest shape for a merge queue: a layer's last landing holds up all of the next."""
    return [other for other in NUMBERS if (other - 1) // WIDTH == (number - 1) // WIDTH - 1]


def task(number: int, needs: Needs, checks: Checks) -> dict[str, object]:
    return {
        "id": f"TASK-{number:02}",
        "title": f"Add part {number}",
        "description": f"Write part_{number}.py and its test.",
        "depends_on": [f"TASK-{other:02}" for other in needs(number)],
        "criteria": [f"AC-{number}"],
        "verify": [checks.verify.format(number=number)],
    }


def number_of(request: Request) -> int:
    return int(request.task.removeprefix("TASK-"))


def builder(request: Request) -> Reply:
    number = number_of(request)
    writes = [
        ToolCall("Write", file_path=f"part_{number}.py", content=f"VALUE = {number}\n"),
        ToolCall("Write", file_path=f"test_part_{number}.py", content=TEST.format(number=number)),
    ]
    return turns(writes, Result(what=f"Added part {number}.", why="The task asks for it."))(request)


def verifier(request: Request) -> Reply:
    met = {"id": f"AC-{number_of(request)}", "met": True, "evidence": "Its test passed."}
    return Result(verdict="pass", criteria=[met])


def script(needs: Needs, checks: Checks) -> Script:
    tasks = [task(number, needs, checks) for number in NUMBERS]
    criteria = [{"id": f"AC-{number}", "text": f"Part {number} has its value."} for number in NUMBERS]
    return {
        "specifier": turns(Result(title="Add the parts", summary="The project needs its parts.", criteria=criteria)),
        "planner": turns(Result(design="One module a part.", tasks=tasks)),
        "builder": builder,
        "verifier": verifier,
    }


class Stopwatch:
    """Makes each reply take its time, and notes when requests come and replies go."""

    def __init__(self, seconds: float = REPLY_SECONDS) -> None:
        self._seconds = seconds
        self._times: list[float] = []

    @property
    def span(self) -> float:
        return max(self._times) - min(self._times)

    def timed(self, reply: Callable[[Request], Reply]) -> Callable[[Request], Reply]:
        def slowly(request: Request) -> Reply:
            self._times.append(time.perf_counter())
            time.sleep(self._seconds)
            self._times.append(time.perf_counter())
            return reply(request)

        return slowly


def work(project: Repository) -> None:
    status = project.depute("work", "Add the parts.", "--auto")
    if not status["verified"] or status["usage"]["requests"] < REQUESTS:
        raise SystemExit(f"The work did not go as scripted: {status}")


def measure_schedule(shape: str, needs: Needs, checks: Checks) -> None:
    print(
        f"{len(NUMBERS)} tasks in {LAYERS} layers, {WIDTH} at once, {REPLY_SECONDS} s a reply, {shape}, {checks.name}"
    )
    ratios = []
    for _ in range(RUNS):
        stopwatch = Stopwatch()
        timed = {role: stopwatch.timed(reply) for role, reply in script(needs, checks).items()}
        with ScriptedModel(timed) as model, repository(model, FILES, checks.settings) as project:
            whole = seconds_of(work, project)
        ratios.append(stopwatch.span / CRITICAL_PATH)
        print(f"  first request to last reply {stopwatch.span:.2f} s, whole command {whole:.2f} s")
    print(f"  median {statistics.median(ratios):.2f} times the critical path of {CRITICAL_PATH} s")


def measure_status(project: Repository) -> None:
    commands = {
        "depute status WORK-01 (target 0.5 s)": ("depute", "status", "WORK-01"),
        "Python importing SQLAlchemy": ("python", "-c", "import sqlalchemy"),
        "Python doing nothing": ("python", "-c", "pass"),
    }
    # In turns, so that a busy moment slows the baselines too.
    rounds = [[seconds_of(project.run, *command) for command in commands.values()] for _ in range(STATUS_CALLS)]
    print(f"Process start to exit, median and range of {STATUS_CALLS}")
    for name, times in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"  {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})  {name}")


def measure_fixed_parts(model: ScriptedModel) -> None:
    print("System prompt and tool schemas (target 8,000 bytes)")
    for role in model.script:
        request = model.seen(role)[0]
        prompt = len(request.prompt.encode())
        tools = len(json.dumps(request.body["tools"], separators=(",", ":"), ensure_ascii=False).encode())
        print(f"  {role:<9} {prompt:,} + {tools:,} = {prompt + tools:,} bytes")


def seconds_of(action: Callable[..., object], *args: object) -> float:
    started = time.perf_counter()
    action(*args)
    return time.perf_counter() - started


def main() -> None:
    for checks in (INSTANT, UNITTEST):
        measure_schedule("each task needing one of the layer before", one_before, checks)
        measure_schedule("each task needing all of the layer before", layer_before, checks)
    reviewed = {**script(one_before, INSTANT), "reviewer": turns(Result(findings=[]))}
    with ScriptedModel(reviewed) as model, repository(model, FILES, INSTANT.settings) as project:
        work(project)
        measure_status(project)
        measure_fixed_parts(model)


if __name__ == "__main__":
    main()
