"""Starts a work or resumes one, and returns its driver. The CLI, the dashboard and MCP all enter here."""

from dataclasses import replace
from pathlib import Path

from depute import masking
from depute.errors import UsageError
from depute.forges.forge import Forge
from depute.journal.changes import changing
from depute.journal.records import Json
from depute.journal.store import Journal
from depute.journal.summary import ControlState
from depute.pipeline import new_project, preflight, review_domains, roles
from depute.pipeline.attempt import Attempt
from depute.pipeline.deliver import deliver
from depute.pipeline.documents.paths import works_folder
from depute.pipeline.documents.writer import Documents
from depute.pipeline.router import carry_out
from depute.pipeline.state import attachments, request
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request, WorkOptions
from depute.pipeline.stored_work import request_of
from depute.pipeline.tasks.loop import build_and_judge
from depute.pipeline.work import ClaimFiles, Work, options_of
from depute.runtime.driver import Driver
from depute.runtime.ending import Ending
from depute.runtime.host import LOCAL, Host, Part
from depute.runtime.run import Run, RunOptions
from depute.runtime.startup import new_run, pinned, startup_notes
from depute.runtime.startup.pinned import RunConfig
from depute.runtime.startup.resources import RunResources
from depute.text import one_line
from depute.workspace import trusted_settings
from depute.workspace.branches import bases
from depute.workspace.branches.bases import Base
from depute.workspace.git import Git, readable
from depute.workspace.location import Location


async def start_work(
    location: Location,
    options: WorkOptions,
    budget: float | None = None,
    *,
    base: Base | None = None,
    config: RunConfig | None = None,
    host: Host = LOCAL,
) -> Driver:
    """Create a work that starts from `base`, or else from HEAD, and return its driver.

    Raises `UsageError`, with nothing created, if the work could not be carried out.
    """
    preflight.check_request(options.text, options.commands)
    await preflight.check_repository(location)
    resources = await checked_resources(location, options, config, host)
    options, settings, git = _without_secrets(options), resources.config.settings, Git(location.root)
    base = base or await bases.named(git, "HEAD")
    warnings = [] if options.new or options.issue else await preflight.warnings(location, settings, base)
    warnings += [] if options.issue else await preflight.on_unseen_files(location, settings, options, base.commit)
    asked = Request(
        **dict(options),
        base=base.commit,
        root=location.root,
        started_on=base.branch,
        is_on_uncommitted=base.is_uncommitted,
        attached=[each.name for each in options.attachments],
        subjects=await _recent_subjects(git, f"{base.commit}~" if base.is_uncommitted else base.commit),
        warnings=warnings,
    )
    pins = {request.PIN: asked.model_dump(mode="json"), review_domains.PIN: _domains(location)}
    if options.attachments:
        pins[attachments.PIN] = {"files": [each.model_dump(mode="json") for each in options.attachments]}

    issue = options.issue
    journal, run = await new_run.create(
        resources,
        "work",
        issue.title if issue else options.text,
        pins,
        budget,
        commits=[asked.base, issue.head] if issue and issue.is_pull else [asked.base],
        used_ids=[folder.name for folder in works_folder(location.root).glob("*")],
        issue=issue.url if issue else None,
    )
    return _driver(journal, run, asked, resources)


async def start_new_project(folder: Path, options: WorkOptions, budget: float | None) -> Driver:
    """Make a repository in an empty folder, and start the work in it."""
    async with new_project.repository(folder) as location:
        return await start_work(location, options, budget)


def resume_work(journal: Journal, run: str, location: Location, *, reload: bool = False, host: Host = LOCAL) -> Driver:
    """The driver of an existing work. With `reload`, the work first pins today's settings, agents and domains."""
    asked = request_of(journal, run, location)
    home = replace(location, root=asked.root)
    resources = probed_resources(home, asked, None if reload else RunConfig.resumed(journal, run, home, host), host)
    if reload:
        domains = _domains(home)
        startup_notes.record_agents(resources, journal, run)
        with changing(journal, run) as change:
            change.set_pin(pinned.PIN, resources.config.as_pin())
            change.set_pin(review_domains.PIN, domains)
    return _driver(journal, run, asked, resources)


def in_batch(driver: Driver, batch: Run, forge: Forge, claim_files: ClaimFiles) -> Driver:
    """The same work as one of a batch, whose budget, limits and forge connection it shares."""
    asked = request_of(driver.journal, driver.run, driver.location)

    async def procedure(run: Run) -> Ending:
        await run.write(lambda change: change.update(ControlState, batch_id=batch.id))
        return await deliver(run, asked, forge, claim_files)

    return replace(driver, procedure=procedure, parent=batch)


async def checked_resources(
    location: Location, options: WorkOptions, config: RunConfig | None = None, host: Host = LOCAL
) -> RunResources:
    """`probed_resources` for a new work, for which the project, its checks and its MCP servers are tested too."""
    resources = probed_resources(location, options, config, host)
    settings = resources.config.settings
    await preflight.check_project(location, settings)
    await resources.probe_servers()
    if not (settings.checks or options.commands or options.no_checks or options.new):
        raise UsageError(preflight.NO_CHECKS)
    return resources


def probed_resources(location: Location, options: WorkOptions, config: RunConfig | None, host: Host) -> RunResources:
    """The work's resources, with each role that it needs probed. With no `config`, today's settings are read."""
    resources = RunResources(config or _todays_config(location, options), location, host, travels=True)
    resources.probe(roles.needed(resources.config.settings, options))
    return resources


async def _recent_subjects(git: Git, commit: str) -> list[str]:
    """The latest subjects that people wrote. Those of bots would teach a style that is not the project's."""
    listed = await git("log", "--no-merges", "--no-show-signature", "-100", "--format=%ae %s", commit, "--")
    written = (line.partition(" ") for line in readable(listed).split("\n"))
    subjects = dict.fromkeys(subject for address, _, subject in written if "[bot]" not in address)
    return [one_line(masking.mask(subject), 100) for subject in subjects][:10]


def _without_secrets(options: WorkOptions) -> WorkOptions:
    if found := masking.found_in("\n".join(options.commands)):
        raise UsageError(
            f"--verify holds the value of {found[0].name}, and the command goes into commit messages. "
            "Name a variable in it instead, in single quotes, and pass that on with `env` under [workspace]."
        )
    issue = options.issue and options.issue.model_copy(update={"title": masking.mask(options.issue.title)})
    rows = [row.model_copy(update={"text": masking.mask(row.text)}) for row in options.rows]
    return options.model_copy(update={"text": masking.mask(options.text), "issue": issue, "rows": rows})


def _todays_config(location: Location, options: WorkOptions) -> RunConfig:
    settings = trusted_settings.load(location)
    if options.no_checks:
        settings = settings.model_copy(update={"checks": {}})
    return roles.run_config(location, settings, detect=not (options.no_checks or options.new))


def _domains(location: Location) -> Json:
    return {name: each.model_dump() for name, each in review_domains.load(location.root).items()}


def _driver(journal: Journal, run: str, asked: Request, resources: RunResources) -> Driver:
    async def procedure(live: Run) -> Ending:
        return await (deliver(live, asked) if asked.destination else carry_out(Work(live, asked)))

    async def do_part(live: Run, part: Part) -> None:
        work = Work(live, asked)
        attempt = Attempt(work, work.progress.tasks[part.task].task, part.number)
        with attempt.scope.entered():
            await build_and_judge(attempt)

    def options() -> RunOptions:
        return options_of(resources.config.settings, asked, Progress.of(journal, run))

    return Driver(journal, run, resources, procedure, options, Documents(journal, run, asked.root).refresh, do_part)
