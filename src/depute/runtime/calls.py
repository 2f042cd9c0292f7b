"""A procedure's call of an agent. A failure is replayed, until the run itself has failed and is resumed."""

from dataclasses import dataclass

from depute.errors import ThreadFailed
from depute.journal.scope import Scope
from depute.runtime.assignment import Assignment
from depute.runtime.run import Run
from depute.runtime.spawning import Said, converse


@dataclass(frozen=True)
class _Failure:
    reason: str
    failures_before: int
    """How often the run as a whole had failed by then."""


async def call(run: Run, assignment: Assignment, prompt: str, sender: str) -> Said:
    async def attempt() -> Said | _Failure:
        try:
            return await converse(run, Scope.current(), assignment, "brief", prompt, sender)
        except ThreadFailed as failure:
            return _Failure(str(failure), run.failures)

    shape = assignment.expected.schema if assignment.expected else None
    with Scope.current().child("agent", assignment.agent, prompt, shape).entered():
        while isinstance(outcome := await run.step("thread", Said | _Failure, attempt), _Failure):
            if outcome.failures_before == run.failures:
                raise ThreadFailed(outcome.reason)
    return outcome
