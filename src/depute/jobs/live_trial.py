"""The trial of `depute doctor --live`: one short thread on a real engine, in a temporary folder."""

import asyncio
import secrets
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from depute.agents.definition import Agent
from depute.concurrency import stop
from depute.config import Limits, Role, Settings
from depute.errors import ThreadFailed
from depute.jobs import gone_repositories, start
from depute.jobs.spec import FlowJob, JobSpec
from depute.journal.events import ProviderPaused
from depute.journal.records import EventRecord, Usage
from depute.runtime.driver import Driver
from depute.runtime.flow import Flow
from depute.runtime.reporting.status import Status
from depute.runtime.startup.engine_choice import EngineChoice
from depute.runtime.startup.pinned import RunConfig
from depute.workspace.location import Location

MOST_DOLLARS = 0.5
_MOST_REQUESTS = 12

_AGENT = Agent(name="trial", version="", prompt="You show that your tools work.", tools=("Read", "Write", "Bash"))
_BRIEF = """\
Do these in your working folder, and nothing else:
1. Read word.txt.
2. Write its word into a new file, copy.txt.
3. Run `sh command.sh`.
4. Submit the word, and what the command printed."""


class _Report(BaseModel):
    word: str
    printed: str


@dataclass(frozen=True)
class LiveTrial:
    """What an engine did in its trial."""

    steps: dict[str, bool]
    """Whether each step worked, by the files and the result, and not by the model's word."""
    problem: str
    """Why the thread did not end well, if it didn't."""
    usage: Usage


async def try_out(settings: Settings, choice: EngineChoice) -> LiveTrial:
    """Have a model read a file, write one, run a command and submit a typed result."""
    word, printed = secrets.token_hex(4), secrets.token_hex(4)
    reports: list[_Report] = []
    failures: list[str] = []

    async def trial(flow: Flow) -> None:
        try:
            reports.append(await flow.agent(_AGENT.name, _BRIEF, result=_Report))
        except ThreadFailed as failure:
            failures.append(str(failure))

    with tempfile.TemporaryDirectory(prefix="depute-trial-") as name:
        folder = Path(name).resolve()
        (folder / "word.txt").write_text(f"{word}\n")
        (folder / "command.sh").write_text(f"touch ran; echo {printed}\n")
        location, spec = Location(folder, None), JobSpec(job=FlowJob(file=None), folder=folder)
        driver = await start.start_job(location, spec, None, trial, _config(settings, choice))
        problem, usage = await _drive(driver)
        copy = folder / "copy.txt"
        copied = copy.read_text(errors="replace") if copy.is_file() else None
        steps = {
            "read a file": any(word in text for text in [copied or "", *(each.word for each in reports)]),
            "write a file": copied is not None,
            "run a command": (folder / "ran").exists() and all(printed in each.printed for each in reports),
            "submit a result": bool(reports),
        }
        gone_repositories.clear(location.identity)
    return LiveTrial(steps, failures[0] if failures else problem, usage)


def _config(settings: Settings, choice: EngineChoice) -> RunConfig:
    own = {
        "roles": {_AGENT.name: Role(engine=choice.engine, model=choice.model)},
        "limits": Limits(requests=_MOST_REQUESTS, cost_usd=MOST_DOLLARS),
        "model": None,
        "notify": None,
        "cluster": None,
    }
    return RunConfig(settings=settings.model_copy(update=own), agents={_AGENT.name: _AGENT})


async def _drive(driver: Driver) -> tuple[str, Usage]:
    """Drive the trial until it stops. A run would wait an outage out, but here a person is waiting."""
    driving, outages = asyncio.create_task(driver.drive()), list[EventRecord]()
    try:
        while not (driving.done() or outages):
            await asyncio.wait([driving], timeout=0.1)
            outages = driver.journal.events(driver.run, only=[ProviderPaused.type])
        await stop(driving)
        status = Status.of(driver.journal, driver.run)
    finally:
        await driver.resources.close()
        driver.journal.database.close()
    if status.run.state == "waiting":
        return f"It had not finished within {_MOST_REQUESTS} requests and ${MOST_DOLLARS:.2f}.", status.usage
    return f"It could not answer: {outages[0].data['reason']}" if outages else status.run.reason, status.usage
