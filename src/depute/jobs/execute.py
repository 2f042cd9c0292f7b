"""The procedure of a job: runs one agent, a map or a script, or sends a follow-up message."""

import inspect
from collections.abc import Awaitable
from contextlib import AsyncExitStack, chdir, nullcontext

from pydantic_core import to_jsonable_python

from depute.errors import Interruption, ThreadFailed
from depute.jobs import checkout_backup, sandbox_home
from depute.jobs.map_rows import MapRows
from depute.jobs.spec import AgentJob, FlowJob, FollowUp, JobSpec, MapJob
from depute.journal.database import JournalError
from depute.journal.lease import LeaseLost
from depute.journal.records import Json
from depute.journal.scope import Scope
from depute.journal.summary import Summary
from depute.runtime import toolset
from depute.runtime.ending import Ending
from depute.runtime.flow import Flow, contained
from depute.runtime.host import Part
from depute.runtime.run import Run
from depute.runtime.startup import scripts
from depute.runtime.startup.scripts import Script
from depute.runtime.steps import unsealed
from depute.runtime.threads.isolation import Place, in_worktree
from depute.runtime.threads.spawn import ThreadAnswer
from depute.runtime.threads.spec import Origin, ThreadSpec
from depute.text import listed
from depute.tools.functions import Parameters
from depute.workspace.processes.shell import Shell


async def carry_out(run: Run, spec: JobSpec, script: Script | None) -> Ending:
    place = _shell(run, spec)
    try:
        # A script's relative paths must survive a resume. But a program's or a worker's folder is not ours to change.
        with nullcontext() if spec.is_held_by_program or spec.base else chdir(spec.folder):
            async with nullcontext(place) if spec.base else checkout_backup.guarding(run, place) as shell:
                if spec.follow_up:
                    ending = await _follow_up(run, shell, spec, spec.follow_up)
                else:
                    ending = await _job(run, shell, spec, script)
    except ThreadFailed as failure:
        ending = Ending("failed", str(failure))
    await run.pool.remove(even_owned=True)  # Every thread has ended, and what it changed is under refs/depute/.
    await sandbox_home.clear(run)
    return ending


async def do_part(run: Run, part: Part, spec: JobSpec) -> None:
    assert isinstance(spec.job, MapJob)
    await MapRows(run, _shell(run, spec), spec.job.agent, spec.job.rows).do_part(part)


def _shell(run: Run, spec: JobSpec) -> Shell:
    return Shell.within(spec.folder, sandbox_home.folder_of(run), run.location, run.settings, slot=0)


async def _job(run: Run, shell: Shell, spec: JobSpec, script: Script | None) -> Ending:
    match job := spec.job:
        case AgentJob():
            return await _report(run, await toolset.spawner(run).call(ThreadSpec(job.agent, shell), job.text, "user"))
        case MapJob():
            return await MapRows(run, shell, job.agent, job.rows).carry_out()
        case FlowJob():
            assert script
            return await _script(
                run, Flow(toolset.spawner(run), shell, Origin()), script, unsealed(job.arguments, "arguments")
            )


async def _script(run: Run, flow: Flow, script: Script, arguments: Json) -> Ending:
    try:
        value = await _ungrouped(script(flow, **(Parameters(script, skip=1).bind(arguments) if arguments else {})))
        result = to_jsonable_python(value, inf_nan_mode="strings")
    except (JournalError, LeaseLost):
        raise
    except (Exception, SystemExit) as error:
        source = inspect.getsourcefile(script) if inspect.isfunction(script) else None
        return Ending("failed", scripts.explain(error, source or "the script"))
    await run.write(lambda change: change.update(Summary, result=result))
    return Ending("done")


async def _ungrouped(call: Awaitable[object]) -> object:
    """Await a script, and unwrap the exception group of an `asyncio.TaskGroup`, which may hide a gate's `Parked`."""
    try:
        async with contained():
            return await call
    except BaseExceptionGroup as group:
        first: BaseException = group.subgroup(Interruption) or group
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise first from None


async def _follow_up(run: Run, shell: Shell, spec: JobSpec, message: FollowUp) -> Ending:
    record, spawner = run.journal.thread(run.id, message.thread), toolset.spawner(run)
    async with AsyncExitStack() as stack:
        place = Place(shell)
        if ancestor := _isolated_ancestor(run, record.parent, shell):
            await stack.enter_async_context(in_worktree(run, ancestor, place))
        thread_spec = spawner.spec_of(record, place.shell)
        said = await spawner.send(Scope(record.key), thread_spec, message.key, message.text, "user")
    ending = await _report(run, said)
    # A message to one thread doesn't change the state of a map or a script that failed.
    whole_job = isinstance(spec.job, AgentJob) and record.parent is None
    return ending if whole_job else Ending(message.state, message.reason)


def _isolated_ancestor(run: Run, thread: str | None, shell: Shell) -> str | None:
    """The nearest isolated thread from this one upwards. Its descendants worked in its worktree."""
    while thread:
        record = run.journal.thread(run.id, thread)
        if toolset.spawner(run).spec_of(record, shell).agent_in(run.config).isolated:
            return thread
        thread = record.parent
    return None


async def _report(run: Run, said: ThreadAnswer) -> Ending:
    failed = [each.id for each in run.journal.threads(run.id, "failed") if each.parent]
    notes = [said.saved] if said.saved else []
    if failed:
        notes.append(f"Threads that failed on the way: {listed(failed)}.")
    await run.write(lambda change: change.update(Summary, result=said.answer, notes=notes))
    return Ending("done")
