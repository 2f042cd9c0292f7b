"""Running recorded commands again, in scratch worktrees."""

import asyncio
import uuid
from collections.abc import Callable
from dataclasses import replace

from depute.concurrency import stop
from depute.config import Settings
from depute.pipeline.checks.execute import SetupFailed, execute
from depute.pipeline.evidence.read import Evidence
from depute.pipeline.state.check_result import CheckResult
from depute.workspace.git import Git
from depute.workspace.location import Location
from depute.workspace.worktrees.pool import Pool


def settings_for(evidence: Evidence, own: Settings) -> Settings:
    """The clone's own settings, with the `setup` that the commits record."""
    workspace = own.workspace.model_copy(update={"setup": evidence.setup or own.workspace.setup})
    return own.model_copy(update={"workspace": workspace})


async def rerun(
    location: Location, settings: Settings, evidence: Evidence, tell: Callable[[CheckResult], None]
) -> Evidence:
    """Run the recorded commands, and return the evidence with their results.

    A person must have agreed to them first.
    """
    commit, pending = evidence.span.commit, iter(evidence.checks)
    tree = await Git(location.root)("rev-parse", f"{commit}^{{tree}}")
    pool = Pool(location, f"verify-{uuid.uuid4().hex[:8]}", settings)
    results: dict[str, CheckResult] = {}

    async def take_turns() -> None:
        for check in pending:
            try:
                async with pool.borrow("check", commit) as worktree:
                    result = await execute(check, worktree, tree)
                # Ignore rewritten files: with no base to compare with, an always-rewritten lock file would look like a
                # fault.
                result = replace(result, rewritten=[])
                # The worktree will be gone when a person reads these paths.
                results[check.run] = replace(result, output=result.output.replace(f"{worktree.folder}/", ""))
            except SetupFailed as failed:
                results.update({each.run: failed.result(each, tree) for each in [check, *pending]})
            tell(results[check.run])

    at_once = min(settings.limits.parallel_checks, len(evidence.checks))
    workers = [asyncio.create_task(take_turns()) for _ in range(at_once)]
    try:
        for worker in asyncio.as_completed(workers):
            await worker
    finally:
        await stop(*workers)
        await pool.remove(even_owned=True)
    return replace(evidence, results=results)
