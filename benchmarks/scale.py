"""How depute's own cost grows with the size of a plan and of a repository. The model and the checks take no time.

Figures are printed beside their targets. A missed target is not an error, because timings depend on the machine.
"""

import statistics
import time
from collections.abc import Mapping
from itertools import pairwise

from scratch import repository

from depute.testing import Reply, Request, Result, Script, ScriptedModel, ToolCall, turns

SMALL_PLAN, LARGE_PLAN = 20, 200
WIDTH = 4
FILES = 20_000
CHAIN = 10

SETTINGS = '[checks]\ntest = "true"\n[workspace]\nsetup = "mkdir .venv"\n'


def builder(request: Request) -> Reply:
    write = ToolCall("Write", file_path=f"parts/{request.task}.txt", content=f"{request.task}\n")
    return turns(write, Result(what="Added the part.", why="The task asks for it."))(request)


def verifier(request: Request) -> Reply:
    met = {"id": f"AC-{int(request.task.removeprefix('TASK-'))}", "met": True, "evidence": "It is there."}
    return Result(verdict="pass", criteria=[met])


def script(size: int, width: int) -> Script:
    """Every role but the builder, for `width` chains of tasks."""
    numbers = range(1, size + 1)
    criteria = [{"id": f"AC-{number}", "text": f"Part {number} exists."} for number in numbers]
    tasks = [
        {
            "id": f"TASK-{number:02}",
            "title": f"Add part {number}",
            "description": "Write its file.",
            "depends_on": [f"TASK-{number - width:02}"] if number > width else [],
            "criteria": [f"AC-{number}"],
            "verify": [f"test -f parts/TASK-{number:02}.txt"],
        }
        for number in numbers
    ]
    return {
        "specifier": turns(Result(title="Add the parts", summary="The project needs its parts.", criteria=criteria)),
        "planner": turns(Result(design="One file a part.", tasks=tasks)),
        "verifier": verifier,
    }


def work(size: int, width: int, files: Mapping[str, str]) -> tuple[float, list[float]]:
    """The seconds that the whole command takes, and the moments at which its builders began."""
    began: dict[str, float] = {}

    def timed_builder(request: Request) -> Reply:
        began.setdefault(request.task, time.perf_counter())
        return builder(request)

    timed = {**script(size, width), "builder": timed_builder}
    with ScriptedModel(timed) as model, repository(model, files, SETTINGS) as project:
        started = time.perf_counter()
        status = project.depute("work", "Add the parts.", "--auto")
        seconds = time.perf_counter() - started
        if not status["verified"]:
            raise SystemExit(f"The work did not go as scripted: {status}")
    return seconds, list(began.values())


def measure_plans() -> None:
    print(f"Plans of {WIDTH} chains, whole command")
    seconds = {}
    for size in (SMALL_PLAN, LARGE_PLAN):
        seconds[size], _ = work(size, WIDTH, {"README.md": "Parts\n"})
        print(f"  {size} tasks: {seconds[size]:.1f} s")
    print(f"  ratio {seconds[LARGE_PLAN] / seconds[SMALL_PLAN]:.1f} (target 12)")


def measure_repository() -> None:
    print(f"A chain of {CHAIN} tasks on {FILES:,} files")
    files = {f"src/package_{n // 50}/module_{n}.py": f"VALUE = {n}\n" * 100 for n in range(FILES)}
    seconds, starts = work(CHAIN, 1, files)
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    print(f"  one builder to the next, median {statistics.median(gaps):.2f} s, longest {max(gaps):.2f} s (target 2)")
    print(f"  whole command, with making and removing the worktrees, {seconds:.1f} s")


if __name__ == "__main__":
    measure_plans()
    measure_repository()
