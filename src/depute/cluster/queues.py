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
    """A digest that tells a run from another project's run with the same id. A job's stamp starts with it."""
    return digest(run.created)[:12]


@dataclass(frozen=True)
class Job:
    """What Temporal is given: a run, or a part of one, to drive."""

    run: str
    stamp: str
    """Tells the run from another project's of the same id, and its latest submission from earlier ones."""
    part: Part | None
    queue: str
    heartbeat: float


@workflow.defn(name="depute", sandboxed=False)
class Carry:
    """The Temporal workflow. Its one activity drives a run or a part until it ends or parks, which frees the worker."""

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
    """The queues of runs and of parts. With only one, runs that wait for their parts could fill every worker."""

    client: Client
    settings: ClusterSettings

    @classmethod
    async def connect(cls, settings: ClusterSettings) -> "Queues":
        """Connect to Temporal. Its own variables, such as TEMPORAL_API_KEY, give the namespace and the credentials."""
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
        """Queue a run. Each submission has its own workflow id, because the previous workflow may still be closing."""
        try:
            await self._start(f"{run}/{stamp}", Job(run, stamp, None, self.runs, self.settings.heartbeat))
        except RPCError as error:
            raise Paused(f"Temporal at {self.settings.temporal} refused it: {one_line(str(error), 200)}.") from None

    async def hand_out(self, stamp: str, run: str, part: Part) -> Ending:
        """Queue a part and wait for its ending. If an earlier driver has queued it already, wait for that one."""
        handle = None
        while True:
            try:
                handle = handle or await self._start(
                    f"{run}/{stamp}/{part.name}", Job(run, stamp, part, self.parts, self.settings.heartbeat)
                )
                return await handle.result()
            except RPCError:
                await asyncio.sleep(1)  # Temporal is restarting, and keeps the workflow meanwhile.

    async def _start(self, name: str, job: Job) -> WorkflowHandle[Carry, Ending]:
        return await self.client.start_workflow(
            Carry.run,
            job,
            id=f"{self.settings.queue}/{name}",
            task_queue=self.runs,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
