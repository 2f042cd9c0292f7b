"""How throughput grows with workers, and what one step costs on PostgreSQL. Needs `make temporal` and PostgreSQL."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from pipeline import FILES, INSTANT, Stopwatch, builder, task, verifier
from scratch import GIT_CONFIG, Repository, cleared_environment, repository

from depute.journal import lease
from depute.journal.changes import changing, create_run
from depute.journal.events import Noted
from depute.journal.store import Journal
from depute.testing import Result, ScriptedModel, turns

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.servers import postgres
from support.servers.cluster import Temporal

TASKS = 12
SLOTS = 2
REPLY_SECONDS = 8
STEPS = 1000


def start_worker(project: Repository, remote: Path, name: str, stack: ExitStack) -> None:
    home = remote.with_name(name)
    project.run("git", "clone", "--quiet", "--no-local", str(remote), str(home / "project"))
    (home / ".gitconfig").write_text(GIT_CONFIG)
    with (home / "log").open("w") as log:
        command = ["depute", "worker", f"--slots={SLOTS}"]
        worker = subprocess.Popen(command, cwd=home / "project", env=cleared_environment(home), stderr=log)
    stack.callback(worker.wait)
    stack.callback(worker.terminate)
    while "Ready" not in (home / "log").read_text():
        if worker.poll() is not None:
            sys.exit((home / "log").read_text())
        time.sleep(0.1)


def seconds_to_build(workers: int, database: str, temporal: Temporal) -> float:
    """From the first builder's request to the last verifier's reply."""
    numbers, stopwatch = range(1, TASKS + 1), Stopwatch(REPLY_SECONDS)
    criteria = [{"id": f"AC-{number}", "text": f"Part {number} has its value."} for number in numbers]
    script = {
        "specifier": turns(Result(title="Add the parts", summary="", criteria=criteria)),
        "planner": turns(Result(design="", tasks=[task(number, lambda _: [], INSTANT) for number in numbers])),
        "builder": stopwatch.timed(builder),
        "verifier": stopwatch.timed(verifier),
    }
    settings = (
        f'[checks]\ntests = "{INSTANT.project}"\n[limits]\nparallel = {TASKS}\n[cluster]\njournal = "{database}"\n'
        f'temporal = "127.0.0.1:{temporal.port}"\nremote = "origin"\nqueue = "of-{workers}"\n'
    )
    with ScriptedModel(script) as model, repository(model, FILES, settings) as project, ExitStack() as stack:
        remote = project.root.with_name("remote.git")
        project.run("git", "clone", "--quiet", "--bare", ".", str(remote))
        project.run("git", "remote", "add", "origin", str(remote))
        for number in range(workers):
            start_worker(project, remote, f"worker-{number}", stack)
        if not (status := project.depute("work", "Add the parts.", "--auto"))["verified"]:
            sys.exit(f"The work did not go as scripted: {status}")
    return stopwatch.span


def milliseconds_a_step(address: Path | str) -> float:
    """One fenced transaction with a step and an event of 2 kB, as a driver writes them."""
    journal, times = Journal(address), []
    run = create_run(journal, "job", "", {"none": {}})
    with changing(journal, run) as change:
        held = lease.acquire(change.connection, run)
    for number in range(STEPS):
        started = time.perf_counter()
        with changing(journal, run) as change:
            held.renew(change.connection)
            change.add_step(str(number), "step", None)
            change.add_event(Noted(text="x" * 2000))
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def main() -> None:
    with postgres.server(synced=True) as server, tempfile.TemporaryDirectory() as folder:
        on_a_file, on_a_server = milliseconds_a_step(Path(folder)), milliseconds_a_step(server.new_database())
        print(f"A step, median of {STEPS}: {on_a_server:.1f} ms on PostgreSQL, {on_a_file:.1f} ms on SQLite")
        temporal = Temporal(Path(folder))
        try:
            one, three = (seconds_to_build(workers, server.new_database(), temporal) for workers in (1, 3))
        finally:
            temporal.stop()
    print(
        f"{TASKS} tasks, {SLOTS} slots a worker, {REPLY_SECONDS} s a reply: {one:.1f} s on one, {three:.1f} s on three"
    )
    print(f"  {one / three:.2f} times the throughput (target 2.5)")


if __name__ == "__main__":
    main()
