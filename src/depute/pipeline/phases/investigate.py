"""The investigate phase: finds out whether an issue is real, is still unfixed, and is one piece of work."""

from depute.errors import ThreadFailed
from depute.journal.records import Question
from depute.pipeline import briefs
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Blocked, Next, Outcome
from depute.pipeline.state.role_results import Investigation
from depute.pipeline.work import Work
from depute.runtime.threads.spec import Expected
from depute.text import clip, count

AS_ONE = "Build it as it stands"


async def investigate(work: Work) -> Outcome:
    try:
        async with work.stage("investigator"):
            expected = Expected(Investigation, Investigation.problems)
            found = await work.run_role("investigator", briefs.for_investigator(work), expected, work.base)
    except ThreadFailed as failure:
        return Blocked(f"The investigator gave no verdict: {failure}.", resumable=True)
    await work.record(events.Investigated(investigation=found))
    if found.verdict != "confirmed":
        summary = f"The investigator finds it {found.verdict.replace('_', ' ')}.\n{clip(found.evidence, 4000)}"
        if await _is_agreed(work, summary, "Close the issue"):
            return Next("close")
    elif len(found.sub_issues) > 1 and not work.issue.parent:
        titles = "".join(f"\n- {each.title}" for each in found.sub_issues)
        if await _is_agreed(
            work, f"The investigator would split it:{titles}", f"Open {count(len(found.sub_issues), 'sub-issue')}"
        ):
            return Next("decompose")
    return Next("specify")


async def _is_agreed(work: Work, summary: str, proposal: str) -> bool:
    question = Question("decision", summary, [proposal, AS_ONE], recommended=1)
    return (await work.ask(question)).option(question) == proposal
