"""Runs a thread's engine until it gives a valid answer. Each way in which a reply can end has its handling here."""

from collections.abc import Awaitable, Callable, Sequence

from depute.engines import recap
from depute.engines.endings import GO_ON, NoCredit, Outage, Refusal
from depute.engines.engine import RESULT_TOOL
from depute.errors import Rejected, ThreadFailed
from depute.journal.events import Event, Message, PicturesRefused, Reply, Restarted, ResultRefused, ThreadStarted
from depute.journal.records import Json
from depute.runtime.startup.engine_choice import EngineChoice
from depute.runtime.threads import handoffs
from depute.runtime.threads.spec import InvalidResult
from depute.runtime.threads.thread import DEPUTE, Thread
from depute.runtime.threads.tool_calls import NO_PICTURES
from depute.tools import Tool
from depute.tools.arguments import excess

REPAIRS = 2
"""How many times a model may correct an invalid result."""

Equip = Callable[[Thread], Awaitable[tuple[str, list[Tool]]]]
"""Gives a thread's prompt and tools. It is passed in, because some of those tools start threads."""


async def valid_answer(thread: Thread, equip: Equip, start: int) -> Json | str:
    """The answer to the message at index `start` of the thread's history. Raises `ThreadFailed` if there is none."""
    expected = thread.spec.expected
    while True:
        answer = await _whole_answer(thread, equip)
        has_our_tools = thread.engine.capabilities.depute_tools
        try:
            if problem_with_size := excess(answer):
                raise InvalidResult(problem_with_size)
            if not has_our_tools and await handoffs.carry_out(thread, answer):
                continue
            return expected.accept(answer) if expected else answer
        except InvalidResult as problem:
            if sum(isinstance(event, ResultRefused) for event in thread.history[start:]) == REPAIRS:
                raise ThreadFailed(f"no valid result in {REPAIRS + 1} tries: {problem}") from None
            how = f"Call {RESULT_TOOL} with" if has_our_tools and expected else "Reply with just"
            advice = f"Your result was refused: {problem}.\n{how} the whole corrected result."
            await thread.tell(advice, ResultRefused(problem=str(problem)))


async def _whole_answer(thread: Thread, equip: Equip) -> Json | str:
    """Have the model go on after a reply that is cut off or empty. `limits.diagnose` bounds how often."""
    while isinstance(answer := await _run_engine(thread, equip), str):
        replies = _latest_replies(thread.history)
        if replies and replies[-1].ending == "cut_off":
            await thread.tell(GO_ON["cut_off"])
        elif not answer.strip():
            await thread.tell(GO_ON["empty"])
        else:
            return "".join(reply.text for reply in replies[:-1] if reply.ending == "cut_off") + answer
    return answer


def _latest_replies(history: Sequence[Event]) -> list[Reply]:
    """The last reply of the current exchange, after the unfinished pieces of text that lead up to it."""
    found: list[Reply] = []
    for event in reversed(history):
        if isinstance(event, Restarted) or (isinstance(event, Message) and event.key):
            break
        if isinstance(event, Reply) and not event.compacts:
            if found and (event.ending == "whole" or event.calls):
                break
            found.insert(0, event)
    return found


async def _run_engine(thread: Thread, equip: Equip) -> Json | str:
    """Run the engine through outages, and move to the fallback if there is one and the engine can't go on."""
    run = thread.run
    while True:
        await _fall_back_if_needed(thread)
        thread.prompt, thread.tools = await equip(thread)
        provider = thread.choice.provider
        try:
            answer = await thread.engine.run(thread)
            replies = _latest_replies(thread.history)
            if isinstance(answer, str) and replies and replies[-1].ending == "refused":
                raise Refusal(thread.model, answer)
            return answer
        except Refusal as refusal:
            # The provider still works for other threads, so only this one moves.
            await _move(thread, _fallback(thread, or_raise=refusal), str(refusal))
        except Rejected as refusal:
            if not (thread.takes_pictures and recap.pictures(thread.history)):
                raise
            await thread.note_degraded(f"{thread.model} is shown no pictures", str(refusal))
            await thread.record(PicturesRefused())
            await _restart(thread)
        except NoCredit as no_credit:
            await thread.note_once(str(no_credit))
            _fallback(thread, or_raise=no_credit)
            run.engines.lost[provider] = str(no_credit)
        except Outage as outage:
            if run.outages.is_lost(provider, outage) and run.engines.fallback(thread.agent, thread.choice):
                run.engines.lost[provider] = str(outage)
            else:
                await run.outages.back_off(provider, outage)


def _fallback(thread: Thread, or_raise: BaseException) -> EngineChoice:
    if fallback := thread.run.engines.fallback(thread.agent, thread.choice):
        return fallback
    raise or_raise


async def _fall_back_if_needed(thread: Thread) -> None:
    """Move the thread to its fallback if its provider is lost, or if it had moved there before a resume."""
    engines = thread.run.engines
    if reason := engines.unusable.get(thread.agent.name):
        await thread.note_degraded(f"{thread.agent.name} falls back to {thread.choice.engine}", reason)
    last = next(event for event in reversed(thread.history) if isinstance(event, ThreadStarted | Restarted))
    reason = engines.lost.get(thread.choice.provider)
    fallback = engines.fallback(thread.agent, thread.choice) if reason or isinstance(last, Restarted) else None
    if fallback == EngineChoice(last.engine, last.model):
        thread.choice = EngineChoice(last.engine, last.model)
    elif fallback and reason:
        await _move(thread, fallback, reason)
    elif last.engine != thread.choice.engine:
        await _restart(thread)


async def _move(thread: Thread, fallback: EngineChoice, reason: str) -> None:
    old, thread.choice = thread.choice, fallback
    names = (old.model, fallback.model) if old.engine == fallback.engine else (old.engine, fallback.engine)
    await thread.note_degraded(f"{thread.agent.name} falls back from {names[0]} to {names[1]}", reason)
    await _restart(thread)


async def _restart(thread: Thread) -> None:
    """Start a new context on the thread's present engine and model, with a recap of the thread so far."""
    text, pictures = recap.briefing(thread.history), list(thread.spec.pictures)
    if not thread.takes_pictures:
        text, pictures = f"{text}\n\n{NO_PICTURES}", []
    briefing = Message(sender=DEPUTE, receiver=thread.id, text=text, pictures=pictures)
    await thread.record(Restarted(**vars(thread.choice)), briefing, model=thread.model)
