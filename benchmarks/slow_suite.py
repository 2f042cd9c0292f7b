"""How often independent tasks run a slow suite, with `when = "land"` and without. The model takes no time.

The count depends on how far apart the tasks are ready, compared with the suite's own time.
"""

import tempfile
import time
from pathlib import Path

from scale import builder, script
from scratch import repository

from depute.testing import ScriptedModel

TASKS = 8
SUITE_SECONDS = 10
TARGET = 4


def work(when: str) -> tuple[int, float]:
    """How often the suite ran, the baseline included, and the seconds that the whole command took."""
    with tempfile.TemporaryDirectory() as folder, ScriptedModel({**script(TASKS, TASKS), "builder": builder}) as model:
        runs = Path(folder, "runs")
        suite = f'{{ run = "echo >> {runs}; sleep {SUITE_SECONDS}"{when} }}'
        # The sandbox would keep the suite from counting its own runs, outside its worktree.
        with repository(model, {"README.md": "Parts\n"}, f'sandbox = "off"\n[checks]\nsuite = {suite}') as project:
            started = time.perf_counter()
            status = project.depute("work", "Add the parts.", "--auto")
            seconds = time.perf_counter() - started
        if not status["verified"] or [task["attempts"] for task in status["tasks"]] != [1] * TASKS:
            raise SystemExit(f"The work did not go as scripted: {status}")
        return len(runs.read_text().splitlines()), seconds


def main() -> None:
    print(f"{TASKS} independent tasks and a suite of {SUITE_SECONDS} s")
    runs, seconds = work(', when = "land"')
    print(f'  when = "land": {runs} runs (target {TARGET}), {seconds:.0f} s')
    runs, seconds = work("")
    print(f"  without it: {runs} runs, {seconds:.0f} s")


if __name__ == "__main__":
    main()
