"""A run while this process drives it: its steps, plus the settings, limits and worktrees that its threads share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from depute.config import Settings
from depute.errors import Interruption
from depute.journal.events import WaitBegun
from depute.journal.records import Gate
from depute.journal.store import Journal
from depute.journal.writer import Writer
from depute.runtime.budget import Budget
from depute.runtime.host import Part
from depute.runtime.outages import Outages
from depute.runtime.slots import Slots
from depute.runtime.startup.resources import RunResources
from depute.runtime.steps import Steps
from depute.workspace.worktrees.pool import Pool


@dataclass(frozen=True)
class RunOptions:
    """The choices that stay fixed for the life of a `Run` object."""

    settings: Settings
    auto: bool = False
    base: str = ""
    """The commit that isolated threads start from. Empty means HEAD."""


class OptionsChanged(Interruption):
    """Asks the driver to replay the procedure in a new `Run`, because the run's `RunOptions` have changed."""


class Run(Steps):
    """What a procedure works with. The `Driver` makes a new one each time that it calls the procedure."""

    def __init__(
        self,
        run: str,
        journal: Journal,
        writer: Writer,
        resources: RunResources,
        options: RunOptions,
        on_gate: Callable[[Gate], None],
        *,
        parent: "Run | None" = None,
        place: str = "",
    ) -> None:
        """`parent` is the batch that drives this run, whose budget and slots this run then shares."""
        super().__init__(run, journal, writer, options.auto, on_gate)
        self.options = options
        self.settings = options.settings
        self.resources = resources
        self.config = resources.config
        self.location = resources.location
        self.engines = resources.engines
        self.host = resources.host
        self.is_in_batch = parent is not None
        self.place = place or run
        """The name under which its worktrees and processes are filed: the run's id, unless this is a `Part`."""
        limits = self.settings.limits
        self.budget: Budget = self.host.budget(self, limits, parent.budget if parent else None)
        self.slots: Slots = parent.slots if parent else self.host.slots(self, "threads", limits.threads)
        self.check_slots: Slots = (
            parent.check_slots if parent else self.host.slots(self, "checks", limits.parallel_checks)
        )
        self.outages = Outages(self)
        self.pool = Pool(self.location, self.place, self.settings, keeps_warm=not place, explain=self.explain)
        self.process_records = self.location.journal_folder / "processes" / self.place
        """The folder that lists the programs that the run has started, so that a resume can end those left over."""
        self.thread_cutoffs: dict[str, asyncio.Timeout] = {}
        """For each running thread, by its id, a timeout that the driver expires to cancel the thread."""

    async def explain(self, what: str) -> None:
        await self.write(lambda change: change.add_event(WaitBegun(what=what)))

    async def hand_out(self, part: Part) -> None:
        """On a cluster, have a worker do a part. The caller then does the part too, which on a cluster is a replay."""
        await self.host.hand_out(self, self.location, part)
