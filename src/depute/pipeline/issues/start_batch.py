"""Starting a run of many issues, and taking one up again."""

from collections.abc import Sequence
from functools import partial

from depute.errors import Paused, UsageError
from depute.forges import connection
from depute.forges.forge import ForgeError
from depute.journal.changes import create_run
from depute.journal.store import Journal
from depute.pipeline import preflight
from depute.pipeline import start as works
from depute.pipeline.issues.batch import BatchOptions, IssueBatch
from depute.pipeline.issues.intake import Options
from depute.pipeline.state.request import WorkOptions
from depute.runtime import host
from depute.runtime.driver import Driver
from depute.runtime.ending import Ending
from depute.runtime.run import Run
from depute.runtime.startup import pinned, startup_notes
from depute.runtime.startup.cluster_preflight import journal_to_add_to, require_cluster
from depute.runtime.startup.engine_choice import Staff
from depute.runtime.startup.pinned import RunConfig
from depute.text import one_line
from depute.workspace import trusted_settings
from depute.workspace.location import Location

PIN = "score"


async def start(
    location: Location,
    references: Sequence[str],
    label: str | None,
    watch: bool,
    options: Options,
    budget: float | None,
) -> Driver:
    """Raises `UsageError`, with nothing created, if no work could be carried out here."""
    if not (references or label):
        raise UsageError("Name the issues, as in `depute orchestrate 12 13`, or give --label.")
    if watch and not label:
        raise UsageError("--watch takes issues as they are labelled, so it needs --label.")
    await preflight.check_repository(location)
    staff = await works.proven_staff(location, _work_options(options))
    staff.probe(["investigator"])
    batch = BatchOptions(
        issues=await _numbers(location, references, label, watch), label=label, watch=watch, **dict(options)
    )
    title = " and ".join(filter(None, [", ".join(f"#{n}" for n in batch.issues), label and f"issues labelled {label}"]))
    await require_cluster(location)
    journal = journal_to_add_to(location)
    pins = {PIN: batch.model_dump(), pinned.PIN: staff.setup.as_pin()}
    run = create_run(journal, "batch", one_line(title, 72), pins, budget)
    startup_notes.record_agents(staff, journal, run)
    return _driver(journal, run, staff, batch)


def resume(journal: Journal, run: str, location: Location, *, reload: bool = False) -> Driver:
    """Each work has pinned its own settings. Those that have not begun take today's, as of the host that submits it."""
    batch = BatchOptions.model_validate(journal.pin(run, PIN))
    for row in journal.run(run).issues if reload else ():
        if row.work and row.state != "done":
            works.resume(journal, row.work, location, reload=True)
    submitted = RunConfig.resumed(journal, run, location) if host.worker.get() else None
    return _driver(journal, run, works.staff_for(location, _work_options(batch), submitted), batch)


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


def _driver(journal: Journal, run: str, staff: Staff, batch: BatchOptions) -> Driver:
    return Driver(journal, run, staff, partial(_carry_out, batch))


async def _carry_out(batch: BatchOptions, run: Run) -> Ending:
    async with connection.connect(run.staff.location.root, run.settings.forge, fence=run.assert_lease) as forge:
        return await IssueBatch(run, forge, batch).carry_out()
