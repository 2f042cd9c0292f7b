"""Starts a job, resumes one, or sends it a follow-up message. Each returns the job's driver."""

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
from depute.jobs import execute
from depute.jobs.map_results import RowResults
from depute.jobs.spec import PIN, AgentJob, FlowJob, FollowUp, JobSpec, MapJob
from depute.journal.changes import changing
from depute.journal.store import Journal
from depute.journal.summary import Summary
from depute.runtime.driver import Driver
from depute.runtime.host import LOCAL, Host
from depute.runtime.run import RunOptions
from depute.runtime.startup import new_run, pinned, scripts, startup_notes
from depute.runtime.startup.pinned import RunConfig
from depute.runtime.startup.resources import RunResources
from depute.runtime.startup.scripts import Script
from depute.runtime.steps import unsealed
from depute.text import count
from depute.tools import ToolError
from depute.tools.functions import Parameters
from depute.workspace import trusted_settings
from depute.workspace.git import Git
from depute.workspace.location import Location

LONGEST_TEXT = 200_000


async def start_job(
    location: Location,
    spec: JobSpec,
    budget: float | None,
    script: Script | None = None,
    config: RunConfig | None = None,
) -> Driver:
    """Create a job and return its driver. Raises `UsageError`, with nothing created, if the job could not run.

    `config` takes the place of the settings and agents at `location`.
    """
    if isinstance(spec.job, AgentJob):
        _check_text(spec.job.text)
    spec.top = location.top
    script = script or _load(spec)
    if isinstance(spec.job, MapJob) and location.cluster:
        spec.base, spec.submitter = await _head(location), _this_clone(location)
    resources = _probed(config or _config(location, spec), location, spec, LOCAL)
    spec = spec.without_secrets()
    await resources.probe_servers()
    pins = {PIN: spec.model_dump(mode="json")}
    journal, run = await new_run.create(resources, "job", _title(spec, script), pins, budget, commits=[spec.base])
    return _driver(journal, run, spec, resources, script)


def resume_job(
    journal: Journal, run: str, location: Location, *, reload: bool, host: Host = LOCAL, script: Script | None = None
) -> Driver:
    spec = spec_of(journal, run)
    spec.follow(location)
    if spec.base:  # On a cluster, any host may resume the map, in its own clone.
        spec.folder = location.root
    if journal.run(run).state in ("done", "failed"):
        spec.follow_up = None
    if spec.is_held_by_program and script is None:
        raise UsageError(f'{run} was started by a program. Call depute.run(script, resume="{run}") there.')
    config = _config(location, spec) if reload else RunConfig.resumed(journal, run, location, host)
    script = script or (None if spec.follow_up else _load(spec))
    resources = _probed(config, location, spec, host)
    if reload:
        startup_notes.record_agents(resources, journal, run)
    if not host.is_worker:
        with changing(journal, run) as change:
            change.set_pin(PIN, spec.model_dump(mode="json"))
            change.set_pin(pinned.PIN, resources.config.as_pin())
    return _driver(journal, run, spec, resources, script)


def send(journal: Journal, run: str, location: Location, thread: str | None, text: str) -> Driver:
    """Record a message for a thread of a run that has ended, and return the driver that delivers it."""
    _check_text(text)
    spec, record = spec_of(journal, run), journal.run(run)
    spec.follow(location)
    if record.state not in ("done", "failed"):
        raise UsageError(f"{run} has not ended. `depute status {run}` says what it needs first.")
    if thread is None and not isinstance(spec.job, AgentJob):
        raise UsageError(f"{run} has no one agent at its top. Name a thread from `depute threads {run}` with --thread.")
    receiver = journal.thread(run, thread) if thread else [t for t in journal.threads(run) if t.parent is None][-1]
    spec.follow_up = FollowUp(
        key=uuid.uuid4().hex, thread=receiver.id, text=text, state=record.state, reason=record.reason
    )
    resources = _probed(RunConfig.resumed(journal, run, location), location, spec, LOCAL)
    spec = spec.without_secrets()
    with changing(journal, run) as change:
        change.set_pin(PIN, spec.model_dump(mode="json"))
        change.set_run(state="paused", reason="A message waits to be answered.")
    return _driver(journal, run, spec, resources, None)


def spec_of(journal: Journal, run: str) -> JobSpec:
    if journal.run(run).kind == "batch":
        raise UsageError(f"{run} has no threads of its own. `depute status {run}` lists its works.")
    return JobSpec.model_validate(journal.pin(run, PIN))


def _check_text(text: str) -> None:
    if not text.strip():
        raise UsageError("The text is empty. Say what the agent should do.")
    if len(text) > LONGEST_TEXT:
        raise UsageError(f"The text has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}. Put it in a file.")


def _load(spec: JobSpec) -> Script | None:
    if not (isinstance(spec.job, FlowJob) and spec.job.file):
        return None
    with chdir(_folder(spec)):
        script = scripts.load(spec.job.file)
    try:
        Parameters(script, skip=1).bind(unsealed(spec.job.arguments, "arguments"))
    except ToolError as error:
        raise UsageError(f"{spec.job.file.name}: {error}. Give the parameters of main as NAME=VALUE.") from None
    return script


def _config(location: Location, spec: JobSpec) -> RunConfig:
    entries = _named(spec)
    if isinstance(spec.job, FlowJob):
        entries.append(EVERYONE)  # A script may work out an agent's name as it runs.
    config = RunConfig.gathered(location, trusted_settings.load(location), Catalog.of(location.root), entries)
    if spec.base:  # Agents must not work in a worker's own checkout.
        for name in _named(spec):
            config.agents[name] = config.agent(name).model_copy(update={"isolated": True})
    return config


async def _head(location: Location) -> str:
    if head := await Git(location.root).resolve("HEAD^{commit}"):
        return head
    raise UsageError("On a cluster each row works on a copy of HEAD, and there is no commit. Commit your files.")


def _this_clone(location: Location) -> str:
    return f"{socket.gethostname()}:{location.journal_folder}"


def _named(spec: JobSpec) -> list[str]:
    if isinstance(spec.job, FlowJob):
        return scripts.agents_named_in(spec.job.file) if spec.job.file and not spec.follow_up else []
    return [spec.job.agent]


def _probed(config: RunConfig, location: Location, spec: JobSpec, host: Host) -> RunResources:
    resources = RunResources(config, location, host, travels=spec.travels)
    with chdir(_folder(spec)):
        resources.probe(_named(spec))
    return resources


def _folder(spec: JobSpec) -> Path:
    if not spec.folder.is_dir():
        raise UsageError(f"{spec.folder}, where this run works, is gone. Put it back.")
    return spec.folder


def _title(spec: JobSpec, script: Script | None) -> str:
    match job := spec.job:
        case AgentJob():
            return f"{job.agent}: {job.text}"
        case MapJob():
            return f"{job.agent} on {count(len(job.rows), 'row')}"
        case FlowJob():
            return Path(job.file).name if job.file else getattr(script, "__name__", "script")


def _driver(journal: Journal, run: str, spec: JobSpec, resources: RunResources, script: Script | None) -> Driver:
    options = RunOptions(resources.config.settings, spec.auto, spec.base)
    driver = Driver(journal, run, resources, partial(execute.carry_out, spec=spec, script=script), lambda: options)
    if not isinstance(spec.job, MapJob):
        return driver
    driver = replace(driver, do_part=partial(execute.do_part, spec=spec))
    results = None if resources.host.is_worker else _results_of(journal, run, resources.location)
    return replace(driver, refresh=results.refresh) if results else driver


def refresh_results(journal: Journal, run: str, location: Location) -> None:
    """If the run is a map, write its file of results from the journal."""
    if results := _results_of(journal, run, location):
        results.refresh()


def _results_of(journal: Journal, run: str, location: Location) -> RowResults | None:
    """The results file of a map, or None for any other job."""
    spec = spec_of(journal, run)
    if not isinstance(job := spec.job, MapJob):
        return None
    spec.follow(location)
    named = job.out if spec.submitter in ("", _this_clone(location)) else None
    out = named or _results_file(location, run, job.out.suffix if job.out else job.suffix)
    if journal.run(run).summary.results is None:
        with changing(journal, run) as change:
            change.update(Summary, results=str(out))
    return RowResults(journal, run, job.rows, out)


def _results_file(location: Location, run: str, suffix: str) -> Path:
    folder = location.root / ".depute" / "runs"
    make_private(folder)
    return folder / run / f"results{suffix}"
