"""Starting a thread, or continuing one, and getting its answer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

from depute.errors import ThreadFailed
from depute.journal.events import ThreadStarted
from depute.journal.records import Json, ThreadRecord
from depute.journal.scope import Scope
from depute.journal.tagged import Tagged
from depute.runtime.run import Run
from depute.runtime.startup.engine_choice import EngineChoice
from depute.runtime.threads.answer import Equip
from depute.runtime.threads.exchange import Exchanges
from depute.runtime.threads.isolation import Place, in_worktree
from depute.runtime.threads.spec import Origin, ThreadSpec
from depute.runtime.threads.thread import DEPUTE, Thread
from depute.workspace.processes.shell import Shell


@dataclass(frozen=True)
class ThreadAnswer:
    """What a thread answered to one message."""

    thread: str
    answer: Json | str
    saved: str = ""
    """For an isolated thread, a sentence that says where its changes were saved."""


@dataclass(frozen=True)
class _Failure:
    """A thread's failure, as `Spawner.call` stores it."""

    reason: str
    failures_before: int
    """How many times the whole run had failed by then."""


_Outcome = Annotated[ThreadAnswer | _Failure, Tagged(answer=ThreadAnswer, failure=_Failure)]


@dataclass(frozen=True)
class Spawner:
    """Starts a run's threads. `toolset.spawner` makes one."""

    run: Run
    equip: Equip

    async def send(
        self,
        scope: Scope,
        spec: ThreadSpec,
        key: str,
        text: str,
        sender: str | None = None,
        *,
        in_new_folder: bool = False,
    ) -> ThreadAnswer:
        """Send one message to the thread that belongs to `scope`, which is started if it is new.

        With no `sender`, the message is from the pipeline. `in_new_folder` says that the caller has just restored the
        thread's files from their last saved state.
        """
        async with self.run.exclusive(scope.key):
            thread = await Thread.open(self.run, scope, spec)
            place = Place(spec.shell.another(), is_fresh=in_new_folder)
            try:
                # Take the slot first, so that there are never more new worktrees than running threads.
                async with thread.in_slot(), _working_in(thread, place):
                    exchanges = Exchanges(thread, self.equip)
                    answer = await exchanges.send(key, text, sender or DEPUTE, in_new_folder=place.is_fresh)
            except ThreadFailed as failure:
                if sender is None:  # The pipeline names the role in its own message, so don't add the thread's id.
                    raise
                reason = f"{thread.id} ({thread.agent.name}) failed: {failure}. {place.saved}".strip()
                raise ThreadFailed(reason) from None
        return ThreadAnswer(thread.id, answer, place.saved)

    async def call(self, spec: ThreadSpec, prompt: str, sender: str) -> ThreadAnswer:
        """Run a new thread as a stored step, for a script, a map's row or `depute run`.

        A failure is stored too, and a replay raises it again. Only resuming a failed run tries a new thread.
        """
        run = self.run

        async def attempt() -> ThreadAnswer | _Failure:
            try:
                return await self.send(Scope.current(), spec, "brief", prompt, sender)
            except ThreadFailed as failure:
                return _Failure(str(failure), run.failures)

        schema = spec.expected.schema if spec.expected else None
        with Scope.current().child("agent", spec.agent, prompt, schema).entered():
            while True:
                scope = Scope.current().child("thread")
                outcome: _Outcome = await run.step_at(scope, "thread", _Outcome, attempt)
                if isinstance(outcome, ThreadAnswer):
                    return outcome
                if outcome.failures_before == run.failures:
                    thread = run.journal.thread_at(run.id, scope.key)
                    raise ThreadFailed(outcome.reason, thread.id if thread else "")

    def spec_of(self, record: ThreadRecord, shell: Shell) -> ThreadSpec:
        """What an existing thread was started with, as far as the journal holds it."""
        started = self.run.journal.events(self.run.id, thread=record.id, only=[ThreadStarted.type])[0].data
        origin = Origin(record.parent, record.depth, EngineChoice(started["engine"], started["model"]))
        return ThreadSpec(started["entry"], shell, record.label, record.task, origin=origin, skill=started["skill"])


@asynccontextmanager
async def _working_in(thread: Thread, place: Place) -> AsyncIterator[None]:
    """Give the thread its shell: in a worktree of its own if its agent is isolated, or else in its parent's folder."""
    if thread.agent.isolated:
        async with in_worktree(thread.run, thread.id, place):
            thread.shell = place.shell
            yield
    else:
        with place.shell as thread.shell:
            yield
