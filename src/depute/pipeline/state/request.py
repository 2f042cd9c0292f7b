"""What the user asked for, as pinned when the work began."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from depute.journal.store import Journal
from depute.pipeline.state.attachments import Attachment

PIN = "request"
LONGEST = 200_000


class Destination(BaseModel):
    """Where on the forge a work goes, and how far."""

    branch: str
    """The work's branch on the forge."""
    base_branch: str
    token: str
    """Tells this work's comments from those of another clone."""
    merge: bool = False
    watch: bool = False
    """Whether the work goes on answering its pull request until that is merged or closed."""


class Source(Destination):
    """The issue that a work comes from, or the pull request that it is to mend."""

    number: int
    url: str
    title: str
    parent: int | None = None
    """The issue that this one was split from."""
    head: str = ""
    """The head commit of the pull request when the work began. Empty for an issue."""

    @property
    def is_pull(self) -> bool:
        return bool(self.head)


class RowJob(BaseModel):
    """What `--each` makes of one row: its job, and the commands that must pass for it."""

    text: str
    verify: list[str] = []


class WorkOptions(BaseModel):
    """The user's words and options."""

    text: str
    auto: bool = False
    quick: bool = False
    new: bool = False
    """Whether the work starts a new project in an empty folder."""
    no_checks: bool = False
    verify: list[str] = []
    """Commands that must be green for the work to be done."""
    rows: list[RowJob] = []
    """Under `--each`, which implies `quick`, the tasks."""
    issue: Source | None = None
    pull: Destination | None = None
    """Where a work with no issue becomes a pull request."""
    attachments: list[Attachment] = Field(default=[], exclude=True)
    """These have a pin of their own, so that reading the request stays quick."""

    @property
    def commands(self) -> list[str]:
        """All of the user's commands: those of the whole work, and those of each row."""
        return [*self.verify, *(command for row in self.rows for command in row.verify)]

    @property
    def destination(self) -> Destination | None:
        return self.issue or self.pull

    @property
    def is_pull(self) -> bool:
        return self.issue is not None and self.issue.is_pull

    @property
    def has_no_planner(self) -> bool:
        return self.quick or self.is_pull


class Request(WorkOptions):
    """The user's options, with the commit and the checkout that the work started from."""

    base: str
    """The commit that the work starts from."""
    root: Path
    """The checkout in which the work was started, and where its documents are."""
    started_on: str = ""
    """The branch that the work starts from, if it starts from one."""
    is_on_uncommitted: bool = False
    """Whether `base` is a commit that depute made of the user's uncommitted changes."""
    attached: list[str] = []
    """The names of the attachments."""
    subjects: list[str] = []
    """The subjects of the latest commits before the work, as examples of the project's manner."""
    warnings: list[str] = []
    """What the preflight wants the user to know."""

    @classmethod
    def of(cls, journal: Journal, run: str) -> Self:
        return cls.model_validate(journal.pin(run, PIN))

    def is_bare(self, commit: str) -> bool:
        """Whether this is a new project before its scaffolding, where no check or `setup` can work yet."""
        return self.new and commit == self.base
