"""What a run outside the pipeline is asked to do, as pinned in the journal."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

from depute.jobs.map_input import Row
from depute.journal.records import Json, RunState
from depute.masking import mask, seal
from depute.workspace.location import Location, locate

PIN = "job"


class AgentJob(BaseModel):
    kind: Literal["agent"] = "agent"
    agent: str
    text: str


class MapJob(BaseModel):
    kind: Literal["map"] = "map"
    agent: str
    rows: list[Row]
    out: Path | None
    suffix: str


class FlowJob(BaseModel):
    kind: Literal["flow"] = "flow"
    file: Path | None
    """None for a script that a program passed in."""
    arguments: Json = {}


class FollowUp(BaseModel):
    """A message from `depute send`, and how the run stood before it."""

    key: str
    thread: str
    text: str
    state: RunState
    reason: str


class JobSpec(BaseModel):
    job: AgentJob | MapJob | FlowJob = Field(discriminator="kind")
    folder: Path
    """Where its agents work."""
    top: Path | None = None
    """Where its repository was when the run was last driven."""
    base: str = ""
    """For a map on a cluster, the commit that each row gets a worktree of."""
    submitter: str = ""
    """For such a map, the clone that it came from. Its `out` means nothing on another."""
    auto: bool = False
    follow_up: FollowUp | None = None

    def follow(self, location: Location) -> None:
        """Make its paths lead into this repository, if that has been moved or is a copy.

        On a cluster they stay as they are, because other clones share the journal.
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
        """The order as it is pinned. What is for a model is masked, and a script's arguments are sealed."""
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
