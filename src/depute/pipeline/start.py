"""Starting a work, and taking one up again: the pipeline's face to the ways in."""

from dataclasses import replace
from pathlib import Path

from depute import config, masking
from depute.errors import UsageError
from depute.forges.forge import Forge
from depute.journal.changes import changing, create_run
from depute.journal.records import Answer, Gate, Json
from depute.journal.store import Journal
from depute.journal.summary import ControlState
from depute.pipeline import new_project, preflight, review_domains, roles
from depute.pipeline.attempt import Attempt
from depute.pipeline.checks.merge_checks import MergeChecks, commands_for, settings_for
from depute.pipeline.deliver import deliver
from depute.pipeline.documents.paths import REQUIREMENT, folder_of, is_untouched
from depute.pipeline.documents.plan_edits import PlanEdits
from depute.pipeline.documents.writer import Documents
from depute.pipeline.revisions.requester import RevisionRequester, edit_in
from depute.pipeline.router import carry_out
from depute.pipeline.state import request
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request, WorkOptions
from depute.pipeline.tasks.loop import build_and_judge
from depute.pipeline.tasks.recovery import TaskRecovery
from depute.pipeline.work import Claim, Work
from depute.runtime.driver import Driver
from depute.runtime.ending import Ending
from depute.runtime.host import Part
from depute.runtime.run import Run
from depute.runtime.startup import pinned, startup_notes
from depute.runtime.startup.cluster_preflight import journal_to_add_to, require_cluster
from depute.runtime.startup.engine_choice import Staff
from depute.runtime.startup.pinned import RunConfig
from depute.text import one_line
from depute.workspace import trusted_settings
from depute.workspace.git import Git
from depute.workspace.location import Location
from depute.workspace.worktrees.pool import Pool


async def start(
    location: Location,
    options: WorkOptions,
    budget: float | None = None,
    base: str | None = None,
    setup: RunConfig | None = None,
) -> Driver:
    """From HEAD, unless given a `base`. Raises `UsageError`, with nothing created, if it could not be carried out."""
    preflight.check_request(options.text, options.verify)
    head = await preflight.check_repository(location)
    staff = await proven_staff(location, options, setup)
    options = _without_secrets(options)
    warnings = [] if options.new or base else await preflight.warnings(location, staff.setup.settings)
    branch = await Git(location.root)("branch", "--show-current")
    asked = Request(**dict(options), base=base or head, root=location.root, started_on=branch, warnings=warnings)
    pins = {request.PIN: asked.model_dump(mode="json"), **_pins(staff)}
    await require_cluster(location, asked.base, *([options.issue.head] if options.issue and options.is_pull else []))
    after = await preflight.last_number(location)
    journal = journal_to_add_to(location)
    title, issue = (options.issue.title, options.issue.url) if options.issue else (options.text, None)
    run = create_run(journal, "work", one_line(title, 72), pins, budget, after, issue)
    startup_notes.record_agents(staff, journal, run)
    return _driver(journal, run, asked, staff)


async def proven_staff(location: Location, options: WorkOptions, setup: RunConfig | None = None) -> Staff:
    staff = staff_for(location, options, setup)
    settings = staff.setup.settings
    await preflight.check_project(location, settings)
    await staff.probe_servers()
    if not (settings.checks or options.verify or options.no_checks or options.new):
        raise UsageError(
            f"No checks were found, so nothing could show that the work is right. Add one to {config.FILE_NAME}, "
            'as in [checks] test = "make test". To go on without any, give --no-checks.'
        )
    return staff


def staff_for(location: Location, options: WorkOptions, setup: RunConfig | None = None) -> Staff:
    """With today's settings, unless given a `setup`."""
    staff = Staff(setup or _setup(location, options), location, travels=True)
    staff.probe(roles.needed(staff.setup.settings, options))
    return staff


async def found(folder: Path, options: WorkOptions, budget: float | None) -> Driver:
    """Make the repository, and start the work in it."""
    async with new_project.repository(folder) as location:
        return await start(location, options, budget)


def resume(journal: Journal, run: str, location: Location, *, reload: bool = False) -> Driver:
    asked = _request(journal, run, location)
    home = replace(location, root=asked.root)
    staff = staff_for(home, asked, None if reload else RunConfig.resumed(journal, run, home))
    if reload:
        pins = _pins(staff)
        startup_notes.record_agents(staff, journal, run)
        with changing(journal, run) as change:
            for name, value in pins.items():
                change.set_pin(name, value)
    return _driver(journal, run, asked, staff)


def conducted(driver: Driver, conductor: Run, forge: Forge, claim: Claim) -> Driver:
    """The same work as one of many, under the limits of the run that drives them."""
    asked = _request(driver.journal, driver.run, driver.staff.location)

    async def procedure(run: Run) -> Ending:
        run.share_limits_of(conductor)
        await run.write(lambda change: change.update(ControlState, batch_id=conductor.id))
        return await deliver(Work(run, asked, claim), forge)

    return replace(driver, procedure=procedure)


def with_edit(journal: Journal, run: str, location: Location, gate: Gate, answer: Answer) -> Answer:
    """The answer, carrying the person's edit of Requirement.md if they made one."""
    if gate.question.kind not in ("requirement", "plan"):
        return answer
    path = requirement_path(journal, run, location)
    if is_untouched(path):
        return answer
    progress = Progress.of(journal, run)
    is_revising = progress.revisions.pending is not None
    edit = None if is_revising and not answer.approved else edit_in(path, progress)
    if edit and progress.plan and not is_revising:
        raise UsageError(
            f"{path} has been edited, but building has begun on the approved requirement. "
            f"`depute revise {run}` takes the edit. To go on without it, move the file away."
        )
    return replace(answer, edit=edit.model_dump(mode="json")) if edit else answer


def plan_edits(journal: Journal, run: str, location: Location, gate: Gate, answer: Answer) -> PlanEdits | None:
    """The person's edits to the plan's documents, unless the answer drops the revision that they are about."""
    if gate.question.kind != "plan" or (gate.question.revision and not answer.approved):
        return None
    edits = PlanEdits.of(_request(journal, run, location).root, run, Progress.of(journal, run))
    return edits if edits.diffs else None


def requirement_path(journal: Journal, run: str, location: Location) -> Path:
    return folder_of(_request(journal, run, location).root, run) / REQUIREMENT


def task_recovery(journal: Journal, run: str, location: Location) -> TaskRecovery:
    home = replace(location, root=_request(journal, run, location).root)
    return TaskRecovery(journal, run, home, _pinned_settings(journal, run, home))


def merge_checks(journal: Journal, run: str, location: Location) -> MergeChecks:
    """For a merge into the checkout at `location`."""
    asked = _request(journal, run, location)
    home = replace(location, root=asked.root)
    settings = _pinned_settings(journal, run, home)
    if not asked.no_checks:
        settings = settings_for(settings, trusted_settings.load(location, "checks", "workspace"))
    return MergeChecks(Pool(home, f"{run}-merge", settings), settings, commands_for(asked, Progress.of(journal, run)))


def asking(journal: Journal, run: str, location: Location) -> RevisionRequester:
    return RevisionRequester(journal, run, _request(journal, run, location), location)


def documents(journal: Journal, run: str, location: Location) -> Documents:
    return Documents(journal, run, _request(journal, run, location).root)


def _request(journal: Journal, run: str, location: Location) -> Request:
    asked = Request.of(journal, run)
    return asked.model_copy(update={"root": location.checkout(asked.root)})


def _pinned_settings(journal: Journal, run: str, home: Location) -> config.Settings:
    settings, plan = RunConfig.resumed(journal, run, home).settings, Progress.of(journal, run).plan
    return new_project.settled(settings, plan) if plan else settings


def _without_secrets(options: WorkOptions) -> WorkOptions:
    if found := masking.found_in("\n".join(options.verify)):
        raise UsageError(
            f"--verify holds the value of {found[0].name}, and the command goes into commit messages. "
            "Name a variable in it instead, in single quotes, and pass that on with `env` under [workspace]."
        )
    issue = options.issue and options.issue.model_copy(update={"title": masking.mask(options.issue.title)})
    return options.model_copy(update={"text": masking.mask(options.text), "issue": issue})


def _setup(location: Location, options: WorkOptions) -> RunConfig:
    settings = trusted_settings.load(location)
    if options.no_checks:
        settings = settings.model_copy(update={"checks": {}})
    return roles.setup(location, settings, detect=not (options.no_checks or options.new))


def _pins(staff: Staff) -> dict[str, Json]:
    domains = {name: each.model_dump() for name, each in review_domains.load(staff.location.root).items()}
    return {pinned.PIN: staff.setup.as_pin(), review_domains.PIN: domains}


def _driver(journal: Journal, run: str, asked: Request, staff: Staff) -> Driver:
    async def procedure(live: Run) -> Ending:
        return await (deliver(Work(live, asked), None) if asked.issue else carry_out(Work(live, asked)))

    async def do_part(live: Run, part: Part) -> None:
        work = Work(live, asked)
        attempt = Attempt(work, work.progress.tasks[part.task].task, part.number)
        with attempt.scope.entered():
            await build_and_judge(attempt)

    refresh = Documents(journal, run, asked.root).refresh
    return Driver(journal, run, staff, procedure, asked.auto, refresh, do_part=do_part)
