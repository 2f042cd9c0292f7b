"""The two Temporal queues, and the one workflow that puts an activity on them. They carry only ids."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client, WorkflowHandle
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError

from depute.config import ClusterSettings
from depute.errors import Paused
from depute.journal.records import RunRecord
from depute.journal.scope import digest
from depute.runtime.ending import Ending
from depute.runtime.host import Part
from depute.text import one_line

ACTIVITY = "drive"

_AGAIN = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(seconds=30))


def identity(run: RunRecord) -> str:
    """What a job's stamp starts with."""
    return digest(run.created)[:12]


@dataclass(frozen=True)
class Job:
    run: str
    stamp: str
    """Tells the run from another project's of the same id, and its latest submission from earlier ones."""
    part: Part | None
    queue: str
    heartbeat: float


@workflow.defn(name="depute", sandboxed=False)
class Carry:
    """One heartbeating activity drives a run or a part until it ends or parks. So a parked run holds no worker."""

    @workflow.run
    async def run(self, job: Job) -> Ending:
        ending: Ending = await workflow.execute_activity(
            ACTIVITY,
            job,
            task_queue=job.queue,
            result_type=Ending,
            start_to_close_timeout=timedelta(days=365),
            heartbeat_timeout=timedelta(seconds=job.heartbeat),
            retry_policy=_AGAIN,
        )
        return ending


@dataclass(frozen=True)
class Queues:
    """Runs and parts queue apart, or runs that wait for their parts would fill every slot."""

    client: Client
    settings: ClusterSettings

    @classmethod
    async def connect(cls, settings: ClusterSettings) -> "Queues":
        """Temporal's own variables, such as TEMPORAL_API_KEY, give the namespace and the credentials."""
        options = ClientConfig.load_client_connect_config(disable_file=True)
        options["target_host"] = settings.temporal
        try:
            return cls(await Client.connect(**options), settings)
        except (RuntimeError, ValueError) as error:
            raise Paused(f"Temporal at {settings.temporal} cannot be reached: {one_line(str(error), 200)}.") from None

    @property
    def runs(self) -> str:
        return f"{self.settings.queue}-runs"

    @property
    def parts(self) -> str:
        return f"{self.settings.queue}-parts"

    async def submit(self, run: str, stamp: str) -> None:
        """Each submission has its own id, because the one before may still be closing."""
        try:
            await self._start(f"{run}/{stamp}", Job(run, stamp, None, self.runs, self.settings.heartbeat))
        except RPCError as error:
            raise Paused(f"Temporal at {self.settings.temporal} refused it: {one_line(str(error), 200)}.") from None

    async def hand_out(self, stamp: str, run: str, part: Part) -> Ending:
        """A driver that takes over from another finds the part under way, and waits for that."""
        handle = None
        while True:
            try:
                handle = handle or await self._start(
                    f"{run}/{stamp}/{part.name}", Job(run, stamp, part, self.parts, self.settings.heartbeat)
                )
                return await handle.result()
            except RPCError:
                await asyncio.sleep(1)  # It is restarting, and has kept the workflow.

    async def _start(self, name: str, job: Job) -> WorkflowHandle[Carry, Ending]:
        return await self.client.start_workflow(
            Carry.run,
            job,
            id=f"{self.settings.queue}/{name}",
            task_queue=self.runs,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
