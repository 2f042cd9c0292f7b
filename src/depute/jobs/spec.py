"""What a job is asked to do, in the form that is pinned in the journal."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

from depute.jobs.map_input import Row
from depute.journal.records import Json, RunState
from depute.masking import mask, seal
from depute.workspace.location import Location, locate

PIN = "job"


class AgentJob(BaseModel):
    """`depute run`: one agent and one message."""

    kind: Literal["agent"] = "agent"
    agent: str
    text: str


class MapJob(BaseModel):
    """`depute map`: one agent, run once for each row."""

    kind: Literal["map"] = "map"
    agent: str
    rows: list[Row]
    out: Path | None
    suffix: str


class FlowJob(BaseModel):
    """`depute flow`: a script and its arguments."""

    kind: Literal["flow"] = "flow"
    file: Path | None
    """None for a script that a program passed in."""
    arguments: Json = {}


class FollowUp(BaseModel):
    """A message from `depute send`, with the state that the run had before it."""

    key: str
    thread: str
    text: str
    state: RunState
    reason: str


class JobSpec(BaseModel):
    """A job, with the place where it runs and its options."""

    job: AgentJob | MapJob | FlowJob = Field(discriminator="kind")
    folder: Path
    """The folder in which the job's agents work."""
    top: Path | None = None
    """The top of the repository, as of the last time that the run was driven."""
    base: str = ""
    """For a map on a cluster, the commit that each row's worktree is made from."""
    submitter: str = ""
    """For a map on a cluster, the clone that submitted it. The job's `out` path is valid only there."""
    auto: bool = False
    follow_up: FollowUp | None = None

    def follow(self, location: Location) -> None:
        """Point the spec's paths into this repository, if the repository has been moved or copied.

        On a cluster the paths stay as they are, because other clones share the journal.
        """
        was = self.top or (locate(self.folder).top if self.folder.is_dir() else None)
        if was is None or location.cluster:
            return
        self.top = location.top

        def moved(path: Path) -> Path:
            return location.top / path.relative_to(was) if path.is_relative_to(was) else path

        self.folder = moved(self.folder)
        if isinstance(self.job, MapJob) and self.job.out:
            self.job.out = moved(self.job.out)
        if isinstance(self.job, FlowJob) and self.job.file:
            self.job.file = moved(self.job.file)

    def without_secrets(self) -> Self:
        """The spec as it is pinned: text for a model is masked, and a script's arguments are sealed."""
        data = self.model_dump(mode="json")
        for field, hide in (("text", mask), ("rows", mask), ("arguments", seal)):
            if field in data["job"]:
                data["job"][field] = hide(data["job"][field])
        return self.model_validate(data | {"follow_up": mask(data["follow_up"])})

    @property
    def travels(self) -> bool:
        return bool(self.base) and self.follow_up is None

    @property
    def is_held_by_program(self) -> bool:
        return isinstance(self.job, FlowJob) and self.job.file is None and self.follow_up is None
