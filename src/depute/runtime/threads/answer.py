"""Running a thread's engine until it gives a valid answer: through outages, a fallback, handoffs and repairs."""

from collections.abc import Awaitable, Callable

from depute.engines import recap
from depute.engines.engine import RESULT_TOOL, Outage
from depute.errors import ThreadFailed
from depute.journal.events import Restarted, ResultRefused, ThreadStarted
from depute.journal.records import Json
from depute.runtime.threads import handoffs
from depute.runtime.threads.spec import InvalidResult
from depute.runtime.threads.thread import Thread
from depute.tools import Tool

REPAIRS = 2
"""How many times a model may correct an invalid result."""

Equip = Callable[[Thread], Awaitable[tuple[str, list[Tool]]]]
"""Gives a thread's prompt and tools. It is passed in, because some of those tools start threads."""


async def valid_answer(thread: Thread, equip: Equip, start: int) -> Json | str:
    """The answer to the message at index `start` of the thread's history. Raises `ThreadFailed` if there is none."""
    expected = thread.spec.expected
    while True:
        answer = await _run_engine(thread, equip)
        has_our_tools = thread.engine.capabilities.depute_tools
        try:
            if not has_our_tools and await handoffs.carry_out(thread, answer):
                continue
            return expected.accept(answer) if expected else answer
        except InvalidResult as problem:
            if sum(isinstance(event, ResultRefused) for event in thread.history[start:]) == REPAIRS:
                raise ThreadFailed(f"no valid result in {REPAIRS + 1} tries: {problem}") from None
            how = f"Call {RESULT_TOOL} with" if has_our_tools else "Reply with just"
            advice = f"Your result was refused: {problem}.\n{how} the whole corrected result."
            await thread.tell(advice, ResultRefused(problem=str(problem)))


async def _run_engine(thread: Thread, equip: Equip) -> Json | str:
    run = thread.run
    while True:
        await _fall_back_if_needed(thread)
        thread.prompt, thread.tools = await equip(thread)
        try:
            return await thread.engine.run(thread)
        except Outage as outage:
            choice = thread.choice
            if run.outages.is_lost(choice.provider, outage) and run.engines.fallback(thread.agent, choice):
                run.engines.lost[choice.provider] = str(outage)
            else:
                await run.outages.pause(choice.provider, outage)


async def _fall_back_if_needed(thread: Thread) -> None:
    """Move the thread to its fallback if its provider is lost. A new engine gets a recap of the thread so far."""
    engines, choice, name = thread.run.engines, thread.choice, thread.agent.name
    if reason := engines.unusable.get(name):
        await thread.note_degraded(f"{name} falls back to {choice.engine}", reason)
    # A thread that has fallen back stays there, also after a resume.
    moved = [event.engine for event in thread.history if isinstance(event, Restarted)]
    if moved and (fallback := engines.fallback(thread.agent, choice)) and moved[-1] == fallback.engine:
        thread.choice = choice = fallback
    if (reason := engines.lost.get(choice.provider)) and (fallback := engines.fallback(thread.agent, choice)):
        thread.choice = fallback
        await thread.note_degraded(f"{name} falls back from {choice.engine} to {fallback.engine}", reason)
    last = next(event for event in reversed(thread.history) if isinstance(event, ThreadStarted | Restarted))
    if last.engine != thread.choice.engine:
        await thread.tell(recap.briefing(thread.history), Restarted(**vars(thread.choice)), model=thread.model)
