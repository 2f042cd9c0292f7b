"""Proof for a range of anybody's commits, with no model and no journal."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace

from depute.config import Check, Settings
from depute.errors import UsageError
from depute.pipeline.checks.compare import compared, without_old_rewrites
from depute.pipeline.proof.change import Change
from depute.pipeline.proof.control import Command
from depute.pipeline.proof.criteria import Claim, unproven
from depute.pipeline.proof.prover import Prover, may_be_tests
from depute.pipeline.proof.suite import Suite
from depute.pipeline.proof.variants import Lab, Variant
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.proof import Proof
from depute.pipeline.state.role_results import Kind
from depute.text import one_line
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.git import Git, readable
from depute.workspace.location import Location
from depute.workspace.worktrees.pool import Pool

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk", "develop")


@dataclass(frozen=True)
class RangeProof:
    """The proof of a range of commits, with the checks' results."""

    change: Snapshot
    checks: list[CheckResult]
    """How the project's tests do with the change."""
    check_seconds: float
    proof: Proof

    @property
    def is_proven(self) -> bool:
        return self.proof.change.standing == "proven"

    @property
    def passes(self) -> bool:
        """Whether the change is proven, or is of a kind that no test can cover."""
        return self.proof.change.standing != "unproven"


async def change_in(git: Git, revisions: str | None, target: str = "") -> Snapshot:
    """What a range adds, from where its two ends part. One name stands for the base of HEAD.

    With no range, HEAD is taken against `target`, the branch that a pull request aims at, or else the usual base.
    """
    start, dots, end = (revisions or "").replace("...", "..").partition("..")
    head = await _commit(git, end or "HEAD")
    base = await _commit(git, start or "HEAD") if start or dots else await _usual_base(git, target)
    fork = (await git.try_run("merge-base", base, head)).stdout.strip()
    if not fork:
        raise UsageError("The two ends of the range share no history. In a shallow clone, run `git fetch --unshallow`.")
    if fork == head:
        raise UsageError("There is no commit to prove. Commit your change, or give a range such as HEAD~1..HEAD.")
    return Snapshot(fork, head, await git("rev-parse", f"{head}^{{tree}}"), patch="")


async def prove_range(
    location: Location, settings: Settings, snapshot: Snapshot, kind: Kind, tell: Callable[[str], None]
) -> RangeProof:
    """Prove a range in a scratch worktree, which is then removed. `tell` gets a line as each stage begins."""
    branch = Branch(Git(location.root), "")
    change = await Change.of(branch, snapshot, [check.run for check in settings.checks.values()], [])
    pool = Pool(location, f"prove-{uuid.uuid4().hex[:8]}", settings)
    try:
        async with pool.borrow("check", snapshot.commit) as worktree:
            lab, started = Lab(branch, worktree, change), time.monotonic()
            commands = []
            for name, check in settings.checks.items():
                tell(f"Running {one_line(name)} with the change")
                commands.append(Command(check, replace(await _against_base(lab, change, check), name=name)))
            results, checked = [each.result for each in commands], time.monotonic()
            if red := next((each for each in results if each.blocks_landing and may_be_tests(each)), None):
                proof = Proof(kind, unproven(f'with the change, the check "{red.name}" {red.outcome}'))
            else:
                tell("Running the tests without the change, and with parts of it broken")
                suite = await Suite.of(branch, change)
                proof = await Prover(lab, change, suite, Claim(kind), settings.limits.proof_seconds).prove(commands)
            proof = replace(proof, seconds=round(time.monotonic() - checked, 3))
    finally:
        await pool.remove(even_owned=True)
    return RangeProof(snapshot, results, round(checked - started, 3), proof)


async def _against_base(lab: Lab, change: Change, check: Check) -> CheckResult:
    result = await lab.run(check, Variant())
    if not (result.blocks_landing and result.ran and may_be_tests(result)):
        return result
    before = await lab.run(check, Variant(reverted=frozenset(change.statuses)))
    return without_old_rewrites(result if result.ok else compared(result, before), before.rewritten, change.statuses)


async def _commit(git: Git, name: str) -> str:
    if not name.startswith("-") and (commit := await git.resolve(f"{name}^{{commit}}")):
        return commit
    raise UsageError(f'"{one_line(readable(name), 200)}" is no commit here. Give a range such as main..HEAD.')


async def _usual_base(git: Git, target: str) -> str:
    for name in [f"origin/{target}", target] if target else _USUAL_BASES:
        if commit := await git.resolve(f"{name}^{{commit}}"):
            return commit
    raise UsageError("The base branch was not found. Give a range such as main..HEAD. In CI, fetch the whole history.")
