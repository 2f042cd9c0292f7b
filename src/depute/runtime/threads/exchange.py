"""Getting a valid answer from a thread's engine: through outages, a fallback, handoffs and repairs."""

from typing import TYPE_CHECKING

from depute.engines import recap
from depute.engines.engine import RESULT_TOOL, Outage
from depute.errors import ThreadFailed
from depute.journal.events import Restarted, ResultRefused, ThreadStarted
from depute.journal.records import Json
from depute.runtime import toolset
from depute.runtime.threads import handoffs
from depute.runtime.threads.spec import Refused

if TYPE_CHECKING:
    from depute.runtime.threads.thread import Thread

REPAIRS = 2


async def answer(thread: "Thread", start: int) -> Json | str:
    """For the exchange that opened at `start` in the thread's history."""
    expected = thread.spec.expected
    while True:
        said = await _run_engine(thread)
        try:
            if not thread.engine.capabilities.depute_tools and await handoffs.carry_out(thread, said):
                continue
            return expected.accept(said) if expected else said
        except Refused as problem:
            if sum(isinstance(event, ResultRefused) for event in thread.history[start:]) == REPAIRS:
                raise ThreadFailed(f"no valid result in {REPAIRS + 1} tries: {problem}") from None
            how = f"Call {RESULT_TOOL} with" if thread.engine.capabilities.depute_tools else "Reply with just"
            advice = f"Your result was refused: {problem}.\n{how} the whole corrected result."
            await thread.tell(advice, ResultRefused(problem=str(problem)))


async def _run_engine(thread: "Thread") -> Json | str:
    run = thread.run
    while True:
        await _settle_posting(thread)
        thread.prompt, thread.tools = await toolset.equip(thread)
        if not thread.engine.capabilities.depute_tools:
            thread.prompt += handoffs.instructions(thread)
        try:
            return await thread.engine.run(thread)
        except Outage as outage:
            choice = thread.choice
            if run.outages.is_lost(choice.provider, outage) and run.staff.fallback(thread.agent, choice):
                run.staff.lost[choice.provider] = str(outage)
            else:
                await run.outages.pause(choice.provider, outage)


async def _settle_posting(thread: "Thread") -> None:
    """Move to the fallback if the engine is lost, with a recap of what another engine did."""
    staff, choice = thread.run.staff, thread.choice
    if reason := staff.unusable.get(thread.agent.name):
        await thread.degraded(f"{thread.agent.name} falls back to {choice.engine}: {reason}")
    # A thread that has fallen back stays there, also after a resume.
    moved = [event.engine for event in thread.history if isinstance(event, Restarted)]
    if moved and (fallback := staff.fallback(thread.agent, choice)) and moved[-1] == fallback.engine:
        thread.choice = choice = fallback
    if (reason := staff.lost.get(choice.provider)) and (fallback := staff.fallback(thread.agent, choice)):
        thread.choice = fallback
        await thread.degraded(f"{thread.agent.name} falls back from {choice.engine} to {fallback.engine}: {reason}")
    last = next(event for event in reversed(thread.history) if isinstance(event, ThreadStarted | Restarted))
    if last.engine != thread.choice.engine:
        await thread.tell(recap.briefing(thread.history), Restarted(**vars(thread.choice)), model=thread.model)
