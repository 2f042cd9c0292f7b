"""A procedure's call of an agent. A failure is replayed, until the run itself has failed and is resumed."""

from dataclasses import dataclass
from typing import Annotated

from depute.errors import ThreadFailed
from depute.journal.scope import Scope
from depute.journal.tagged import Tagged
from depute.runtime.assignment import Assignment
from depute.runtime.run import Run
from depute.runtime.spawning import Said, converse


@dataclass(frozen=True)
class _Failure:
    reason: str
    failures_before: int
    """How often the run as a whole had failed by then."""


_Outcome = Annotated[Said | _Failure, Tagged(answer=Said, failure=_Failure)]


async def call(run: Run, assignment: Assignment, prompt: str, sender: str) -> Said:
    async def attempt() -> Said | _Failure:
        try:
            return await converse(run, Scope.current(), assignment, "brief", prompt, sender)
        except ThreadFailed as failure:
            return _Failure(str(failure), run.failures)

    shape = assignment.expected.schema if assignment.expected else None
    with Scope.current().child("agent", assignment.agent, prompt, shape).entered():
        while True:
            scope = Scope.current().child("thread")
            outcome: _Outcome = await run.step_at(scope, "thread", _Outcome, attempt)
            if isinstance(outcome, Said):
                return outcome
            if outcome.failures_before == run.failures:
                thread = run.journal.thread_at(run.id, scope.key)
                raise ThreadFailed(outcome.reason, thread.id if thread else "")
