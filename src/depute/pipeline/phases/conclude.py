"""Every landed task's commands once more, on the final tree, and the verdict on the work as a whole."""

from depute.pipeline import events
from depute.pipeline.evidence import CheckResult
from depute.pipeline.outcome import Blocked, Done, Outcome
from depute.pipeline.work import Work
from depute.text import count, one_line
from depute.workspace.branch import Snapshot


async def conclude(work: Work) -> Outcome:
    async with work.stage("final"):
        tip = await work.branch.tip()
        results = await _check_final_tree(work, tip)
    progress = work.progress
    landed = progress.in_state("done")
    unmet = list(dict.fromkeys(name for each in progress.tasks.values() if each.skipped for name in each.task.criteria))
    strays = await _strays(work, tip)
    verified = bool(landed) and all(each.verified for each in landed) and not unmet and not strays
    notes = strays + _notes(work, results, unmet)
    await work.run.write(lambda change: change.summarise(verified=verified, notes=notes))

    faults = [f"{each.task.id} failed: {each.reason}." for each in progress.in_state("failed")]
    if blocked := [each.task.id for each in progress.in_state("blocked")]:
        faults.append(f"That blocks {', '.join(blocked)}.")
    faults += [f'On the final tree, the check "{each.name}" {each.outcome}.' for each in results if each.objects]
    return Blocked(" ".join(faults)) if faults else Done()


async def _check_final_tree(work: Work, tip: str) -> list[CheckResult]:
    whole = Snapshot(work.request.base, tip, await work.branch.tree(tip), patch="")
    commands = [command for each in work.progress.in_state("done") for command in each.task.verify]
    results = await work.checker.examine(whole, [*commands, *work.request.verify], landing=True)
    await work.record(events.FinalChecked(commit=tip, checks=results))
    return results


async def _strays(work: Work, tip: str) -> list[str]:
    """How the branch differs from what landed. A person or an agent can move it, and no verdict covers that."""
    found = set((await work.branch.git("rev-list", f"{work.request.base}..{tip}")).split())
    landed = {each.commit: each.task.id for each in work.progress.in_state("done") if each.commit}
    notes = [
        f"{task}'s commit {name[:8]} is no longer on the branch." for name, task in landed.items() if name not in found
    ]
    if others := found - set(landed):
        notes.append(f"The branch has {count(len(others), 'commit')} that depute did not land, and no verifier read.")
    return notes


def _notes(work: Work, results: list[CheckResult], unmet: list[str]) -> list[str]:
    notes = [f'The check "{each.name}" fails, as it did before the work began.' for each in results if each.red_before]
    if unmet:
        notes.append(f"Left unmet by skipped tasks: {', '.join(unmet)}.")
    for each in work.progress.in_state("done"):
        if not each.verified:
            notes.append(f"{each.task.id} is unverified: no check ran green on it.")
        if each.handoff and each.handoff.incomplete:
            notes.append(f"{each.task.id}'s builder left undone: {one_line(each.handoff.incomplete, 300)}")
    return notes
