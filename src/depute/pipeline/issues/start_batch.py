"""Starts a batch of issues, or resumes one."""

from collections.abc import Sequence
from functools import partial

from depute.errors import Paused, UsageError
from depute.forges import connection
from depute.forges.forge import ForgeError
from depute.journal.store import Journal
from depute.pipeline import preflight, start
from depute.pipeline.issues.batch import BatchOptions, IssueBatch
from depute.pipeline.issues.intake import Options
from depute.pipeline.state.request import WorkOptions
from depute.runtime.driver import Driver
from depute.runtime.ending import Ending
from depute.runtime.host import LOCAL, Host
from depute.runtime.run import Run, RunOptions
from depute.runtime.startup import new_run
from depute.runtime.startup.pinned import RunConfig
from depute.runtime.startup.resources import RunResources
from depute.workspace import trusted_settings
from depute.workspace.location import Location

PIN = "score"


async def start_batch(
    location: Location,
    references: Sequence[str],
    label: str | None,
    watch: bool,
    options: Options,
    budget: float | None,
) -> Driver:
    """Create a batch and return its driver. Raises `UsageError`, with nothing created, if no work could run here."""
    if not (references or label):
        raise UsageError("Name the issues, as in `depute orchestrate 12 13`, or give --label.")
    if watch and not label:
        raise UsageError("--watch takes issues as they are labelled, so it needs --label.")
    await preflight.check_repository(location)
    resources = await start.checked_resources(location, _work_options(options))
    resources.probe(["investigator"])
    batch = BatchOptions(
        issues=await _numbers(location, references, label, watch), label=label, **dict(options) | {"watch": watch}
    )
    title = " and ".join(filter(None, [", ".join(f"#{n}" for n in batch.issues), label and f"issues labelled {label}"]))
    journal, run = await new_run.create(resources, "batch", title, {PIN: batch.model_dump()}, budget)
    return _driver(journal, run, resources, batch)


def resume_batch(journal: Journal, run: str, location: Location, *, reload: bool = False, host: Host = LOCAL) -> Driver:
    """The driver of an existing batch. Started works keep their pinned settings, and new ones take today's."""
    batch = BatchOptions.model_validate(journal.pin(run, PIN))
    for row in journal.run(run).issues:
        if reload and row.work and row.state != "done":
            start.resume_work(journal, row.work, location, reload=True)
    submitted = RunConfig.resumed(journal, run, location, host) if host.is_worker else None
    return _driver(journal, run, start.probed_resources(location, _work_options(batch), submitted, host), batch)


async def _numbers(location: Location, references: Sequence[str], label: str | None, watch: bool) -> list[int]:
    async with connection.connect(location.root, trusted_settings.load(location).forge) as forge:
        numbers = list(dict.fromkeys(map(forge.address.number, references)))
        await connection.preflight(forge)
        try:
            if pulls := [f"#{number}" for number in numbers if (await forge.issue(number)).is_pull]:
                raise UsageError(f"{pulls[0]} is a pull request. `depute work-on --remediate` takes those.")
            if label and not (watch or numbers or await forge.labelled_issues(label)):
                raise UsageError(f'No open issue has the label "{label}". With --watch, depute waits for some.')
        except (ForgeError, Paused) as error:
            raise UsageError(str(error)) from None
    return numbers


def _work_options(options: Options) -> WorkOptions:
    return WorkOptions(text="", quick=options.quick, no_checks=options.no_checks)


def _driver(journal: Journal, run: str, resources: RunResources, batch: BatchOptions) -> Driver:
    return Driver(journal, run, resources, partial(_carry_out, batch), lambda: RunOptions(resources.config.settings))


async def _carry_out(batch: BatchOptions, run: Run) -> Ending:
    async with connection.connect(run.location.root, run.settings.forge, fence=run.assert_lease) as forge:
        return await IssueBatch(run, forge, batch).carry_out()
