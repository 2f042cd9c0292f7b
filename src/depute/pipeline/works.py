"""Starting a work, and taking one up again: the pipeline's face to the ways in."""

from dataclasses import replace
from pathlib import Path

from depute import config
from depute.errors import UsageError
from depute.journal.changes import changing, create_run
from depute.journal.records import Answer, Gate
from depute.journal.store import Journal
from depute.pipeline import new_project, preflight, request, requirement_file, roles
from depute.pipeline.documents import REQUIREMENT, Documents, folder_of
from depute.pipeline.progress import Progress
from depute.pipeline.request import Request, Wish
from depute.pipeline.router import carry_out
from depute.pipeline.stepping_in import SteppingIn
from depute.pipeline.work import Work
from depute.runtime import pinned
from depute.runtime.driver import Driver
from depute.runtime.pinned import Setup
from depute.runtime.staff import Staff
from depute.text import one_line
from depute.workspace.location import Location, locate


async def start(location: Location, wish: Wish, budget: float | None = None) -> Driver:
    """Raises `UsageError`, with nothing created, if the work could not be carried out."""
    preflight.check_request(wish.text, wish.verify)
    base = await preflight.check_repository(location)
    staff = _staff(_setup(location, wish), location, wish.quick)
    await preflight.check_project(location, staff.setup.settings)
    await staff.probe_servers()
    settings = staff.setup.settings
    if not (settings.checks or wish.verify or wish.no_checks or wish.new):
        raise UsageError(
            f"No checks were found, so nothing could show that the work is right. Add one to {config.FILE_NAME}, "
            'as in [checks] test = "make test", or give --verify COMMAND. To go on without any, give --no-checks.'
        )
    warnings = [] if wish.new else await preflight.warnings(location, settings)
    asked = Request(**dict(wish), base=base, root=location.root, warnings=warnings)
    after = await preflight.last_number(location)
    journal = Journal(location.journal_folder)
    pins = {request.PIN: asked.model_dump(mode="json"), pinned.PIN: staff.setup.as_pin()}
    run = create_run(journal, "WORK", one_line(wish.text, 72), pins, budget, after)
    staff.enrol(journal, run)
    return _driver(journal, run, location, asked, staff)


async def found(folder: Path, wish: Wish, budget: float | None) -> Driver:
    """Make the repository, and start the work in it."""
    async with new_project.repository(folder) as location:
        return await start(location, wish, budget)


def resume(journal: Journal, run: str, location: Location, *, reload: bool = False) -> Driver:
    asked = _request(journal, run, location)
    home = replace(location, root=asked.root)
    staff = _staff(_setup(home, asked) if reload else Setup.resumed(journal, run, home), home, asked.quick)
    if reload:
        staff.enrol(journal, run)
        with changing(journal, run) as change:
            change.set_pin(pinned.PIN, staff.setup.as_pin())
    return _driver(journal, run, home, asked, staff)


def with_edit(journal: Journal, run: str, location: Location, gate: Gate, answer: Answer) -> Answer:
    """The answer, carrying the person's edit of Requirement.md if they made one."""
    if gate.question.kind not in ("requirement", "plan"):
        return answer
    progress = Progress.of(journal, run)
    assert progress.requirement
    path = folder_of(_request(journal, run, location).root, run) / REQUIREMENT
    edit = requirement_file.edit_of(path, progress.requirement)
    if edit and progress.plan:
        raise UsageError(
            f"{path} has been edited, but building has begun on the approved requirement. "
            "First move the file away, and it will be restored. Then put your changes in a note to `depute reject`."
        )
    return replace(answer, edit=edit.model_dump(mode="json")) if edit else answer


def stepping_in(journal: Journal, run: str, location: Location) -> SteppingIn:
    home = replace(location, root=_request(journal, run, location).root)
    settings, plan = Setup.resumed(journal, run, home).settings, Progress.of(journal, run).plan
    return SteppingIn(journal, run, home, new_project.settled(settings, plan) if plan else settings)


def documents(journal: Journal, run: str, location: Location) -> Documents:
    return Documents(journal, run, _request(journal, run, location).root)


def _request(journal: Journal, run: str, location: Location) -> Request:
    """As pinned, unless the checkout in which it was made has been moved or removed."""
    asked = Request.of(journal, run)
    elsewhere = asked.root != location.root and not (
        asked.root.is_dir() and locate(asked.root).git_dir == location.git_dir
    )
    return asked.model_copy(update={"root": location.root}) if elsewhere else asked


def _setup(location: Location, wish: Wish) -> Setup:
    settings = config.load(location.root)
    if wish.no_checks:
        settings = settings.model_copy(update={"checks": {}})
    return roles.setup(location, settings, detect=not (wish.no_checks or wish.new))


def _staff(setup: Setup, location: Location, quick: bool) -> Staff:
    staff = Staff(setup, location)
    staff.probe(("builder", "verifier") if quick else roles.ROLES)
    return staff


def _driver(journal: Journal, run: str, location: Location, asked: Request, staff: Staff) -> Driver:
    refresh = Documents(journal, run, asked.root).refresh
    return Driver(journal, run, staff, lambda live: carry_out(Work(live, location, asked)), asked.auto, refresh)
