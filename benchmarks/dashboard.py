"""How quick the dashboard and `status` are on fan_out.py's run of 1,800 threads, beside the same run with one worker.

A load is from the start of navigation to the load event. An event is timed from before its write to the journal until
it is in the open page. Give another number of workers as an argument.
"""

import statistics
import sys
import time

import fan_out
from browser import dashboard
from playwright.sync_api import Page
from scratch import Repository, repository

from depute.journal.changes import changing
from depute.journal.events import Noted
from depute.journal.store import Journal
from depute.testing import ScriptedModel

REPEATS = 5
VIEWS = {
    "home": "",
    "run": "runs/RUN-01",
    "timeline": "runs/RUN-01/timeline",
    "transcript": "runs/RUN-01/threads/T-1",
    "cost": "runs/RUN-01/cost",
    "log": "runs/RUN-01/log",
}


def load(page: Page, url: str) -> float:
    if not page.goto(url).ok:
        sys.exit(f"{url} did not load.")
    return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart") / 1000


def event(page: Page, journal: Journal, number: int) -> float:
    time.sleep(0.3 + 0.05 * number)  # So that each falls at another point between two polls.
    started = time.perf_counter()
    with changing(journal, "RUN-01") as change:
        change.add_event(Noted(text=f"Mark {number}."))
    while f"Mark {number}." not in page.locator("#events").text_content():
        if time.perf_counter() - started > 30:
            sys.exit("The event never showed.")
        time.sleep(0.01)
    return time.perf_counter() - started


def measure(project: Repository) -> dict[str, list[float]]:
    repeats = range(REPEATS)
    with dashboard(project) as page:
        home = page.url
        figures = {f"load {name}": [load(page, home + path) for _ in repeats] for name, path in VIEWS.items()}
        page.goto(home + VIEWS["run"])
        journal = Journal(project.root / ".git" / "depute")
        figures["new event"] = [event(page, journal, number) for number in repeats]
    return figures | {"status": [fan_out.timed(project, "depute", "status", "RUN-01")["wall s"] for _ in repeats]}


def measure_run(jobs: int) -> dict[str, list[float]]:
    limits = f"[limits]\nrequests = {jobs * (fan_out.READS + 2) + 2}\nspawns = {jobs}\n"
    with ScriptedModel(fan_out.script(jobs)) as model, repository(model, fan_out.FILES, limits) as project:
        project.depute("run", "coordinator", "Go.")
        return measure(project)


def main() -> None:
    jobs = int(sys.argv[1]) if sys.argv[1:] else fan_out.SIZES[-1]
    baseline, large = measure_run(1), measure_run(jobs)
    print(f"{'seconds':16}{'1 worker':>10}{f'{jobs:,}':>10}{'worst':>10}{'target':>10}")
    for name, times in large.items():
        columns = (statistics.median(baseline[name]), statistics.median(times), max(times))
        print(f"{name:16}{''.join(f'{each:10.2f}' for each in columns)}{0.5 if name == 'status' else 1:10.1f}")


if __name__ == "__main__":
    main()
