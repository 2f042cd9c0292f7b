"""`depute.run` and `depute.answer`, with which a Python program runs a script and answers its gates."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from depute.errors import UsageError
from depute.jobs import start
from depute.jobs.spec import FlowJob, JobSpec
from depute.journal.records import RunState
from depute.journal.store import Journal
from depute.runtime import gates
from depute.runtime.flow import Flow
from depute.runtime.reporting.status import Status
from depute.runtime.startup import pinned
from depute.workspace.location import locate


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The state in which a script's run stopped, with its result or its open gates."""

    id: str
    state: RunState
    reason: str
    """Why the run is not done."""
    result: Any
    """What the script returned, as JSON values."""
    gates: list[dict[str, Any]]
    """The open gates, as `depute status --json` gives them."""
    notes: list[str] = field(default_factory=list)
    """What a person should know, such as how to get their uncommitted work back."""


async def run(
    script: Callable[[Flow], Awaitable[Any]],
    *,
    resume: str | None = None,
    folder: str | Path = ".",
    auto: bool = False,
) -> Outcome:
    """Run a script as far as it goes, in a new run or in the one that `resume` names."""
    location = locate(_existing(folder))
    if resume is None:
        spec = JobSpec(job=FlowJob(file=None), folder=_existing(folder), auto=auto)
        driver = await start.start_job(location, spec, None, script)
    else:
        journal = Journal.holding(resume, location.journal)
        run_id = journal.run(resume).id
        if journal.run(run_id).kind == "work" or not isinstance(start.spec_of(journal, run_id).job, FlowJob):
            raise UsageError(f"{run_id} is not a run of a script. Use `depute resume {run_id}`.")
        driver = start.resume_job(journal, run_id, location, reload=False, script=script)
    try:
        await driver.drive()
        status = Status.of(driver.journal, driver.run).as_json()
    finally:
        await driver.resources.close()
        driver.journal.database.close()
    return Outcome(**{name: status[name] for name in ("id", "state", "reason", "result", "gates", "notes")})


def answer(run: str, choice: str | int, *, note: str = "", gate: str | None = None, folder: str | Path = ".") -> None:
    """Answer an open gate: an option's number or text for a question, True to approve, False and a note to reject."""
    location = locate(_existing(folder))
    journal = Journal.holding(run, location.journal)
    run = journal.run(run).id
    if journal.run(run).kind == "work":
        raise UsageError(f"{run} is a work. Answer its gates with the depute command.")
    asked = gates.pick(journal, run, gate)
    if isinstance(choice, bool):
        reply = gates.approval(asked, note) if choice else gates.rejection(note)
    else:
        reply = gates.choice(asked, str(choice), note)
    pinned.learn_secrets_of(journal, run, location)
    gates.record(journal, run, asked, reply)
    journal.database.close()


def _existing(folder: str | Path) -> Path:
    if not Path(folder).is_dir():
        raise UsageError(f"{folder} is not a folder.")
    return Path(folder).resolve()
