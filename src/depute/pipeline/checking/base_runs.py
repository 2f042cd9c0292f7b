"""A task's commands on its base, while its builder works. No attempt hangs on them, so they give way to real checks."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from depute.concurrency import alongside
from depute.config import Check
from depute.errors import DeputeError, Paused
from depute.pipeline.checking.runner import Runner
from depute.pipeline.progress import Progress
from depute.runtime.branches import POLL_SECONDS
from depute.runtime.run import Run
from depute.runtime.slots import Slot
from depute.workspace.branch import Branch

PATIENCE = 5.0
"""The seconds for which they may hold up a real check, or an attempt that has passed its own."""

TRIES = 2


class BaseRuns:
    def __init__(self, run: Run, progress: Progress, real: Runner) -> None:
        self._real = real
        self._runner = Runner(run, progress)
        self._share = run.limit(f"base runs of {run.id}", max(run.settings.limits.parallel_checks // 2, 1))

    async def take(self, checks: Sequence[Check], base: str, branch: Branch) -> None:
        """The results go to the cache. A fault that matters will meet the attempt's own checks too."""
        with suppress(DeputeError, OSError, Paused):
            for check in checks:
                tree = await branch.tree(base)
                if not self._runner.known(check, tree) and not await self._take(check, base, tree):
                    return

    async def _take(self, check: Check, base: str, tree: str) -> bool:
        """Whether it ran. If `setup` failed or the worktrees are wanted, the next would fare no better."""
        async with Slot(self._share).held():
            for _ in range(TRIES):
                while self._real.kept_waiting:
                    await asyncio.sleep(POLL_SECONDS)
                async with alongside(self._runner.once(check, base, tree)) as running:
                    while not running.done() and self._real.kept_waiting < PATIENCE:
                        await asyncio.wait([running], timeout=POLL_SECONDS)
                    if running.done():
                        return running.result().ran
        return False
