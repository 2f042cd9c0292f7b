"""Starting or continuing a thread in its folder: its spawner's, or a worktree of its own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from depute.errors import Paused, ThreadFailed
from depute.journal.events import Noted
from depute.journal.records import Json, ThreadRecord
from depute.journal.scope import Scope
from depute.journal.tagged import Tagged
from depute.runtime.run import Run
from depute.runtime.startup.engine_choice import EngineChoice
from depute.runtime.threads import written_files
from depute.runtime.threads.spec import Origin, ThreadSpec
from depute.text import clip, listed
from depute.workspace import leaks
from depute.workspace.branches import left_out
from depute.workspace.branches.branch import Branch
from depute.workspace.git import Git, readable
from depute.workspace.processes.shell import Shell
from depute.workspace.worktrees.worktree import Worktree

if TYPE_CHECKING:
    from depute.runtime.threads.thread import Thread


@dataclass(frozen=True)
class ThreadAnswer:
    thread: str
    answer: Json | str
    saved: str = ""
    """Where an isolated thread's changes are, in words."""


@dataclass
class Place:
    shell: Shell
    saved: str = ""
    is_fresh: bool = False
    """Whether its worktree has just been laid out."""


async def converse(
    run: Run,
    scope: Scope,
    spec: ThreadSpec,
    key: str,
    text: str,
    sender: str | None = None,
    *,
    in_new_folder: bool = False,
) -> ThreadAnswer:
    """One exchange with the thread that belongs to `scope`. With no `sender`, it is a procedure that speaks.

    `in_new_folder` if the caller has just laid its files out from what was last saved.
    """
    from depute.runtime.threads.thread import (
        DEPUTE,
        Thread,  # Threads start threads, so this and that module need each other.
    )

    async with run.exclusive(scope.key):
        thread = await Thread.open(run, scope, spec)
        place = Place(spec.shell.another(), is_fresh=in_new_folder)
        try:
            # The slot comes first, so that there are never more new worktrees than threads at work.
            async with thread.in_slot(), _placed(thread, place):
                answer = await thread.exchange(key, text, sender or DEPUTE, in_new_folder=place.is_fresh)
        except ThreadFailed as failure:
            if sender is None:  # It knows whom it asked.
                raise
            raise ThreadFailed(f"{thread.id} ({thread.agent.name}) failed: {failure}. {place.saved}".strip()) from None
    return ThreadAnswer(thread.id, answer, place.saved)


def spec_of(run: Run, record: ThreadRecord, shell: Shell) -> ThreadSpec:
    """What a thread was started with, as far as the journal holds it."""
    started = run.journal.events(run.id, thread=record.id, only=["thread_started"])[0].data
    origin = Origin(record.parent, record.depth, EngineChoice(started["engine"], started["model"]))
    return ThreadSpec(started["entry"], shell, record.label, record.task, origin=origin, skill=started["skill"])


@asynccontextmanager
async def _placed(thread: "Thread", place: Place) -> AsyncIterator[None]:
    if thread.agent.isolated:
        async with in_worktree(thread.run, thread.id, place):
            thread.shell = place.shell
            yield
    else:
        with place.shell as thread.shell:
            yield


@asynccontextmanager
async def in_worktree(run: Run, thread: str, place: Place) -> AsyncIterator[None]:
    """Move `place` into the thread's own worktree. What is changed there is saved as one commit, however it ends."""
    branch = Branch.of(run.staff.location, run.id, run.assert_lease_retrying)
    base = await run.cached("base", str, partial(_head, run, place.shell.folder), thread)
    carried = await branch.git.resolve(branch.saved_ref(left_out.name_for(thread)))
    async with run.pool.borrow("agent", base, owner=thread) as worktree:
        place.is_fresh = worktree.owner is None
        if place.is_fresh:
            if saved := await branch.git.resolve(branch.saved_ref(thread)):
                await worktree.apply(saved)
            await worktree.prepare()
            if failed := worktree.setup_failure:
                raise Paused(f"The setup command failed ({failed.ending}):\n{clip(failed.output, 2000)}")
            await left_out.lay_out(worktree, carried)
            worktree.assign(thread)
        worktree.watch()
        try:
            with worktree.shell() as place.shell:
                yield
        finally:
            place.saved = await _save(run, thread, branch, worktree, base, carried)
        worktree.assign(None)


async def _save(run: Run, thread: str, branch: Branch, worktree: Worktree, base: str, carried: str | None) -> str:
    """Returns where the thread's changes are, in words."""

    def meant() -> left_out.Meant:
        told = written_files.told(run.journal, run.id, thread)
        return left_out.Meant(written_files.by_threads(run.journal, run.id, [thread], told), carried=carried)

    snapshot, rest = await left_out.save(branch, thread, worktree, base, meant)
    if rest.report:  # Its spawner is told too, but need not pass that on.
        with Scope.fixed("left out", thread, rest.report).entered():
            await run.record(Noted(text=f"{thread}: {rest.report}"))
    said = [rest.report]
    if snapshot.patch:
        said.insert(0, f"Its changes are saved apart: `git cherry-pick {branch.saved_ref(thread)}` takes them.")
    if worktree.leaks:
        said.append(f"They have a note in place of a secret, in {leaks.described(worktree.leaks)}.")
    if worktree.refused:
        said.append(f"git cannot add {listed(list(map(readable, worktree.refused)))}, so that was not saved.")
    return " ".join(filter(None, said))


async def _head(run: Run, folder: Path) -> str:
    if commit := run.base or await Git(folder).resolve("HEAD^{commit}"):
        return commit
    raise Paused("An agent with `isolation: worktree` needs a commit to start from. Commit your files.")


@dataclass(frozen=True)
class _Failure:
    reason: str
    failures_before: int
    """How often the run as a whole had failed by then."""


_Outcome = Annotated[ThreadAnswer | _Failure, Tagged(answer=ThreadAnswer, failure=_Failure)]


async def call(run: Run, spec: ThreadSpec, prompt: str, sender: str) -> ThreadAnswer:
    async def attempt() -> ThreadAnswer | _Failure:
        try:
            return await converse(run, Scope.current(), spec, "brief", prompt, sender)
        except ThreadFailed as failure:
            return _Failure(str(failure), run.failures)

    shape = spec.expected.schema if spec.expected else None
    with Scope.current().child("agent", spec.agent, prompt, shape).entered():
        while True:
            scope = Scope.current().child("thread")
            outcome: _Outcome = await run.step_at(scope, "thread", _Outcome, attempt)
            if isinstance(outcome, ThreadAnswer):
                return outcome
            if outcome.failures_before == run.failures:
                thread = run.journal.thread_at(run.id, scope.key)
                raise ThreadFailed(outcome.reason, thread.id if thread else "")
