"""The two contenders: one agent that works alone, and the whole team. Each is an ordinary run in its own copy."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from depute.agents import files
from depute.evaluation.scores import Contender
from depute.jobs import start as jobs
from depute.jobs.spec import FlowJob, JobSpec
from depute.journal.store import Journal
from depute.pipeline import roles
from depute.pipeline import start as works
from depute.pipeline.state.request import WorkOptions
from depute.runtime.driver import Driver
from depute.runtime.flow import Flow
from depute.runtime.host import LOCAL
from depute.workspace import trusted_settings
from depute.workspace.branches.branch import Branch
from depute.workspace.location import Location


class Claim(BaseModel):
    """The lone agent's word on its own work."""

    done: bool = Field(description="Whether the request is carried out in full, and the checks pass.")


@dataclass(frozen=True)
class Delivery:
    """What a contender's run left, and what it said of it."""

    commit: str | None
    is_called_done: bool


def require_engines(copy: Location) -> None:
    """Raises `UsageError` if a role has no usable engine, before the lone agent has spent anything."""
    works.probed_resources(copy, WorkOptions(text=""), None, LOCAL)


async def driver_of(contender: Contender, copy: Location, request: str) -> Driver:
    """The driver of the copy's one run, which is created if this is the first call."""
    journal = Journal.existing(copy.journal)
    if journal and (runs := journal.runs()):
        if contender == "alone":
            return jobs.resume_job(journal, runs[0].id, copy, reload=False, script=_work_alone)
        return works.resume_work(journal, runs[0].id, copy)
    if contender == "depute":
        return await works.start_work(copy, WorkOptions(text=request, auto=True))
    settings = trusted_settings.load(copy)
    # It has the builder's name, so that it gets the builder's engine, model and reference files.
    agent = files.load(Path(__file__).with_name("alone.md"), copy.root)
    checks = "".join(f"\n- `{check.run}`" for check in settings.checks.values())
    job = FlowJob(file=None, arguments={"brief": f"{request}\n\nThe project's checks:{checks}"})
    spec = JobSpec(job=job, folder=copy.root, auto=True)
    return await jobs.start_job(copy, spec, None, _work_alone, roles.run_config(copy, settings, instead=agent))


async def delivery_of(contender: Contender, driver: Driver) -> Delivery:
    record, branch = driver.journal.run(driver.run), Branch.of(driver.location, driver.run)
    if contender == "depute":
        return Delivery(await branch.tip_if_any(), record.state == "done" and record.summary.verified)
    saved = branch.saved_ref(driver.journal.threads(driver.run)[0].id)
    return Delivery(await branch.git.resolve(saved), record.state == "done" and record.summary.result is True)


async def _work_alone(flow: Flow, brief: str) -> bool:
    return (await flow.agent("builder", brief, result=Claim)).done
