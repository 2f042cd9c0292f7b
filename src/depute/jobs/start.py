"""Starting a run of an agent, a map or a script, and taking one up again."""

import socket
import uuid
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

from depute.agents.catalog import Catalog
from depute.agents.definition import EVERYONE
from depute.atomic_write import make_private
from depute.errors import UsageError
from depute.jobs import execute, spec
from depute.jobs.map_results import RowResults
from depute.jobs.spec import AgentJob, FlowJob, FollowUp, MapJob, Order
from depute.journal.changes import changing, create_run
from depute.journal.store import Journal
from depute.runtime import host
from depute.runtime.driver import Driver
from depute.runtime.run import unsealed
from depute.runtime.startup import pinned, scripts, startup_notes
from depute.runtime.startup.cluster_preflight import journal_to_add_to, require_cluster
from depute.runtime.startup.engine_choice import Staff
from depute.runtime.startup.pinned import Setup
from depute.runtime.startup.scripts import Script
from depute.text import count, one_line
from depute.tools import ToolError
from depute.tools.functions import Parameters
from depute.workspace import trusted_settings
from depute.workspace.branches.numbering import last_number
from depute.workspace.git import Git
from depute.workspace.location import Location

KIND = "RUN"
LONGEST_TEXT = 200_000


async def start(location: Location, order: Order, budget: float | None, script: Script | None = None) -> Driver:
    """Raises `UsageError`, with nothing created, if the job could not be carried out."""
    if isinstance(order.job, AgentJob):
        _check_text(order.job.text)
    order.top = location.top
    script = script or _load(order)
    if isinstance(order.job, MapJob) and location.cluster:
        order.base, order.submitter = await _head(location), _this_clone(location)
    staff = _staff(_setup(location, order), location, order)
    order = order.without_secrets()
    await staff.probe_servers()
    if order.base:
        await require_cluster(location, order.base)
    after = await last_number(location, KIND)
    journal = journal_to_add_to(location)
    pins = {spec.PIN: order.model_dump(mode="json"), pinned.PIN: staff.setup.as_pin()}
    run = create_run(journal, KIND, one_line(_title(order, script), 72), pins, budget, after)
    startup_notes.enrol(staff, journal, run)
    return _driver(journal, run, order, staff, script)


def resume(journal: Journal, run: str, location: Location, *, reload: bool, script: Script | None = None) -> Driver:
    order = order_of(journal, run)
    order.follow(location)
    if order.base:  # Any host may take it up.
        order.folder = location.root
    if journal.run(run).state in ("done", "failed"):
        order.follow_up = None
    if order.is_held_by_program and script is None:
        raise UsageError(f'{run} was started by a program. Call depute.run(script, resume="{run}") there.')
    setup = _setup(location, order) if reload else Setup.resumed(journal, run, location)
    script = script or (None if order.follow_up else _load(order))
    staff = _staff(setup, location, order)
    if reload:
        startup_notes.enrol(staff, journal, run)
    if host.worker.get() is None:
        with changing(journal, run) as change:
            change.set_pin(spec.PIN, order.model_dump(mode="json"))
            change.set_pin(pinned.PIN, staff.setup.as_pin())
    return _driver(journal, run, order, staff, script)


def send(journal: Journal, run: str, location: Location, thread: str | None, text: str) -> Driver:
    """Say more to a thread of a run that has ended."""
    _check_text(text)
    order, record = order_of(journal, run), journal.run(run)
    order.follow(location)
    if record.state not in ("done", "failed"):
        raise UsageError(f"{run} has not ended. `depute status {run}` says what it needs first.")
    if thread is None and not isinstance(order.job, AgentJob):
        raise UsageError(f"{run} has no one agent at its top. Name a thread from `depute threads {run}` with --thread.")
    receiver = journal.thread(run, thread) if thread else [t for t in journal.threads(run) if t.parent is None][-1]
    order.follow_up = FollowUp(
        key=uuid.uuid4().hex, thread=receiver.id, text=text, state=record.state, reason=record.reason
    )
    staff = _staff(Setup.resumed(journal, run, location), location, order)
    order = order.without_secrets()
    with changing(journal, run) as change:
        change.set_pin(spec.PIN, order.model_dump(mode="json"))
        change.set_run(state="paused", reason="A message waits to be answered.")
    return _driver(journal, run, order, staff, None)


def order_of(journal: Journal, run: str) -> Order:
    if journal.run(run).is_orchestra:
        raise UsageError(f"{run} has no threads of its own. `depute status {run}` lists its works.")
    return Order.model_validate(journal.pin(run, spec.PIN))


def _check_text(text: str) -> None:
    if not text.strip():
        raise UsageError("The text is empty. Say what the agent should do.")
    if len(text) > LONGEST_TEXT:
        raise UsageError(f"The text has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}. Put it in a file.")


def _load(order: Order) -> Script | None:
    if not (isinstance(order.job, FlowJob) and order.job.file):
        return None
    with chdir(_folder(order)):
        script = scripts.load(order.job.file)
    try:
        Parameters(script, skip=1).bind(unsealed(order.job.arguments, "arguments"))
    except ToolError as error:
        raise UsageError(f"{order.job.file.name}: {error}. Give the parameters of main as NAME=VALUE.") from None
    return script


def _setup(location: Location, order: Order) -> Setup:
    # A script may work out an agent's name as it runs, so it is given them all.
    entries = [*_named(order), *[EVERYONE] * isinstance(order.job, FlowJob)]
    setup = Setup.gathered(location, trusted_settings.load(location), Catalog.of(location.root), entries)
    for name in _named(order) if order.base else ():  # A worker's own checkout is no place to work in.
        setup.agents[name] = setup.agent(name).model_copy(update={"isolated": True})
    return setup


async def _head(location: Location) -> str:
    if head := await Git(location.root).resolve("HEAD^{commit}"):
        return head
    raise UsageError("On a cluster each row works on a copy of HEAD, and there is no commit. Commit your files.")


def _this_clone(location: Location) -> str:
    return f"{socket.gethostname()}:{location.journal_folder}"


def _named(order: Order) -> list[str]:
    if isinstance(order.job, FlowJob):
        return scripts.agents_named_in(order.job.file) if order.job.file and not order.follow_up else []
    return [order.job.agent]


def _staff(setup: Setup, location: Location, order: Order) -> Staff:
    staff = Staff(setup, location, travels=order.travels)
    with chdir(_folder(order)):
        staff.probe(_named(order))
    return staff


def _folder(order: Order) -> Path:
    if not order.folder.is_dir():
        raise UsageError(f"{order.folder}, where this run works, is gone. Put it back.")
    return order.folder


def _title(order: Order, script: Script | None) -> str:
    match job := order.job:
        case AgentJob():
            return f"{job.agent}: {job.text}"
        case MapJob():
            return f"{job.agent} on {count(len(job.rows), 'row')}"
        case FlowJob():
            return Path(job.file).name if job.file else getattr(script, "__name__", "script")


def _driver(journal: Journal, run: str, order: Order, staff: Staff, script: Script | None) -> Driver:
    driver = Driver(journal, run, staff, partial(execute.carry_out, order=order, script=script), order.auto)
    if not isinstance(order.job, MapJob):
        return driver
    driver = replace(driver, do_part=partial(execute.do_part, order=order))
    results = None if host.worker.get() else results_of(journal, run, staff.location)
    return replace(driver, refresh=results.refresh) if results else driver


def results_of(journal: Journal, run: str, location: Location) -> RowResults | None:
    """None unless it is a map."""
    order = order_of(journal, run)
    if not isinstance(job := order.job, MapJob):
        return None
    order.follow(location)
    named = job.out if order.submitter in ("", _this_clone(location)) else None
    out = named or _results_file(location, run, job.out.suffix if job.out else job.suffix)
    if "results" not in journal.run(run).summary:
        with changing(journal, run) as change:
            change.summarise(results=str(out))
    return RowResults(journal, run, job.rows, out)


def _results_file(location: Location, run: str, suffix: str) -> Path:
    folder = location.root / ".depute" / "runs"
    make_private(folder)
    return folder / run / f"results{suffix}"
