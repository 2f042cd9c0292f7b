"""The proof stage of an attempt: chooses what to compare the change with, and objects if it is unproven."""

from dataclasses import replace
from functools import partial

from depute.config import Check
from depute.journal.scope import Scope
from depute.pipeline import step_inputs
from depute.pipeline.attempt import Attempt
from depute.pipeline.documents.templating import render
from depute.pipeline.proof.change import Change
from depute.pipeline.proof.control import Command
from depute.pipeline.proof.criteria import Claim, unproven
from depute.pipeline.proof.prover import Prover
from depute.pipeline.proof.suite import Suite
from depute.pipeline.proof.variants import Lab
from depute.pipeline.state import events
from depute.pipeline.state.check_result import CheckResult, Objection
from depute.pipeline.state.proof import CriterionProof, Proof
from depute.pipeline.work import Work
from depute.workspace.branches.branch import Snapshot


async def require_proof(attempt: Attempt, change: Snapshot) -> Objection | None:
    """Object to an unproven change, once, and only if another attempt can follow. Later ones may land unproven."""
    await prove(attempt, change)
    progress = attempt.state
    lacking = {name: each.reason for name, each in progress.standings.items() if each.standing == "unproven"}
    went_back = any(objection.kind == "unproven" for objection in attempt.task_state.objections)
    if not (lacking and progress.checks) or went_back or attempt.is_last or progress.has_reached_verifier:
        return None
    name, reason = next(iter(lacking.items()))
    return Objection(
        "unproven", f"{name} is unproven: {reason}", render("briefs/unproven", attempt=attempt, lacking=lacking)
    )


async def prove(attempt: Attempt, change: Snapshot) -> Proof | None:
    """Prove the change and record the proof. Return None for a task that only removes code or merges the base."""
    work, history = attempt.work, attempt.task_state
    if history.retiring or history.resolves:
        return None
    claim = _claim(attempt)
    inputs = (
        attempt.task.id,
        change.base,
        change.tree,
        step_inputs.of_claim(claim),
        work.revision,
        work.progress.fresh_starts,
    )
    with Scope.fixed("proved", attempt.scope.key, change.tree).entered():
        async with attempt.stage("proof"):
            proof = await work.cached("proof", Proof, partial(_proof, attempt, change, claim), *inputs)
            await attempt.record(events.AttemptProved, proof=proof)
    return proof


def _claim(attempt: Attempt) -> Claim:
    """What the task claims to prove. A builder's word on its tests and its kind holds until a later one differs."""
    task = attempt.task
    handoffs = [each.handoff for each in attempt.task_state.attempts[: attempt.number] if each.handoff]
    kinds = [handoff.kind for handoff in handoffs if handoff.kind and attempt.builder_names_kind]
    tests = {name.strip().upper(): names for handoff in handoffs for name, names in handoff.tests.items()}
    criteria, commands = list(dict.fromkeys(task.criteria)), task.verify
    return Claim(kinds[-1] if kinds else task.kind, criteria, task.unchanged, task.judged, tests, commands)


async def _proof(attempt: Attempt, change: Snapshot, claim: Claim) -> Proof:
    """Prove the change with the quick checks, and use the slow checks only if those can't prove it."""
    work, results = attempt.work, attempt.state.checks
    if not (change.patch or attempt.task_state.commits):
        # Another task has done this one's work. Only this task's own commands can show which part that is.
        proof = await _run_prover(
            attempt, replace(change, base=work.base), claim, [each for each in results if each.own]
        )
        return replace(
            proof, criteria={name: _unless_borrowed(work, name, each) for name, each in proof.criteria.items()}
        )
    whole = replace(change, base=await _without_the_task(attempt, change.base))
    claim = replace(claim, outdated=await _outdated(attempt, whole.base, change.base))
    proof = await _run_prover(attempt, whole, claim, results)
    has_slow_checks = any(check.when == "land" for check in work.settings.checks.values())
    if (
        proof.unproven
        and has_slow_checks
        and (claim.kind == "refactor" or (await _change_of(work, whole, claim)).tests)
    ):
        everything = await work.checker.run_all(change, attempt.task.verify, slow=True)
        return await _run_prover(attempt, whole, claim, [each for each in everything if not each.blocks_landing])
    return proof


async def _run_prover(attempt: Attempt, snapshot: Snapshot, claim: Claim, results: list[CheckResult]) -> Proof:
    work, checker = attempt.work, attempt.work.checker
    change = await _change_of(work, snapshot, claim)
    suite = await Suite.of(work.branch, change)
    commands: dict[str, Command] = {}
    for result in results:
        commands.setdefault(
            result.command, Command(checker.declared(result.command) or Check(run=result.command), result)
        )
    base_tree = await work.branch.tree(snapshot.base)
    async with checker.runner.worktree(snapshot.commit) as worktree:
        lab = Lab(work.branch, worktree, change)
        for command in commands.values():
            lab.remember(command.result)
            if (on_base := checker.runner.known(command.check, base_tree)) and on_base.ok:
                lab.remember(on_base)
        seconds, is_bare = work.settings.limits.proof_seconds, work.request.is_bare(snapshot.base)
        proof = await Prover(lab, change, suite, claim, seconds, base_can_run=not is_bare).prove([*commands.values()])
    if "unknown" in proof.controls.values() and not is_bare:
        await checker.runner.require_setup(snapshot.base)
    return proof


def _unless_borrowed(work: Work, criterion: str, found: CriterionProof) -> CriterionProof:
    """Mark a criterion unproven if its evidence includes all of another criterion's, as a whole suite's would.

    This applies to a task that changed nothing.
    """
    witnesses = {*found.tests, *found.commands}
    for proof in filter(None, (task.proof for task in work.progress.in_state("done"))):
        for name, other in proof.criteria.items():
            if name != criterion and set() < {*other.tests, *other.commands} <= witnesses:
                return unproven(f"nothing was changed, and its command shows only what {name} asked for")
    return found


async def _change_of(work: Work, snapshot: Snapshot, claim: Claim) -> Change:
    checks = [check.run for check in work.settings.checks.values()]
    return await Change.of(work.branch, snapshot, checks, claim.commands)


async def _without_the_task(attempt: Attempt, base: str) -> str:
    """The base with the task's earlier commits reverted, so that a redone task is proven as a whole."""
    branch = attempt.work.branch
    for commit in reversed(attempt.task_state.commits):
        async with attempt.work.checker.runner.worktree(base) as worktree:
            conflicts = await worktree.apply(await branch.inverse(commit))
            tree = await worktree.git("write-tree")
        base = (await branch.amended(Snapshot(f"{commit}~", tree, tree, ""), conflicts, {})).commit
    return base


async def _outdated(attempt: Attempt, without_the_task: str, base: str) -> dict[str, list[str]]:
    """For each reworded criterion, the task's earlier tests. They can't prove the criterion's new wording."""
    work, history = attempt.work, attempt.task_state
    if not history.commits:
        return {}
    reworded = [name for name in attempt.task.criteria if history.served.get(name) != work.requirement.texts.get(name)]
    if not reworded:
        return {}
    landed = Snapshot(without_the_task, base, await work.branch.tree(base), "")
    suite = await Suite.of(work.branch, await _change_of(work, landed, Claim()))
    return {name: [case.code for case in suite.touched] for name in reworded}
