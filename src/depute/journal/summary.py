"""The two records that a run's row holds as JSON: what `status` shows, and what drivers tell each other.

They share one stored object, so a field's name is a stored format, and is unique across both.
"""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

_STORED_NAMES = {"batch_id": "conductor"}


@dataclass
class RowCounts:
    """The progress of a map, in rows."""

    total: int
    done: int = 0
    failed: int = 0


@dataclass
class IssueRow:
    """The progress of one issue in a batch."""

    issue: int
    title: str
    needs: list[int] = field(default_factory=list)
    """The issues that must be closed first."""
    state: str = "pending"
    """The state of the issue's work, or else `pending` or `blocked`."""
    work: str | None = None
    pull: str | None = None
    outcome: str = ""
    """What became of the issue, as text for people to read."""


@dataclass(frozen=True)
class Summary:
    """The facts about a run that `status` shows. They are stored, so that `status` need not replay the events."""

    notes: list[str] = field(default_factory=list)
    notes_by_topic: dict[str, str] = field(default_factory=dict)
    """The latest note on each topic."""

    # The fields of a work.
    branch: str | None = None
    documents: str | None = None
    """The folder of Requirement.md and the other documents."""
    revision: int | None = None
    """The number of the work's current revision, or None until the work has been revised."""
    commits: int = 0
    verified: bool = False
    in_doubt: bool = False
    """Whether the work (or a work of the batch) had to be proven and is not verified, which gives exit status 4."""
    criteria: list[dict[str, Any]] = field(default_factory=list)

    is_revision_undrafted: bool = False
    """Whether the work has failed only because a revision could not be drafted."""
    squashed_as: str | None = None
    """The user's commit that `merge --squash` made of the work, unless more has landed since."""

    # The fields of a work that goes to a forge.
    issue: str | None = None
    pull: str | None = None
    outcome: str = ""
    """What became of the issue, for people to read."""
    is_ready_to_merge: bool = False
    sub_issues: list[int] = field(default_factory=list)

    # The fields of a batch.
    issues: list[IssueRow] | None = None

    # The fields of a job.
    result: Any = None
    rows: RowCounts | None = None
    results: str | None = None
    """The file of a map's results."""


@dataclass(frozen=True)
class ControlState:
    """The state that a run's driver stores for the next driver, and for the other hosts of a cluster."""

    failures: int = 0
    """How often the run has ended as failed."""
    wakes: dict[str, float] = field(default_factory=dict)
    """For each paused provider, the time at which to try it again."""
    batch_id: str | None = None
    """The batch that took this work on, and whose budget and limits the work shares."""
    on_worker: bool = False
    submission: str = ""
    """The stamp under which the run was last queued on a cluster, or the id of the batch that drives it there."""
    permits: int = 0
    """The number of model requests that a cluster's workers have made or have in flight."""


def from_stored(stored: dict[str, Any]) -> tuple[Summary, ControlState]:
    """Parse the JSON in a run's row into its summary and its control state."""
    shown = _stored_fields(Summary, stored)
    if "rows" in shown:
        shown["rows"] = RowCounts(**shown["rows"])
    if "issues" in shown:
        shown["issues"] = [IssueRow(**row) for row in shown["issues"]]
    # Early journals of format 1 lack this field, and have only the outcome's text.
    shown.setdefault("is_ready_to_merge", stored.get("outcome") == "ready to merge")
    return Summary(**shown), ControlState(**_stored_fields(ControlState, stored))


def to_stored(record: Summary | ControlState, names: set[str]) -> dict[str, Any]:
    """The named fields of a record, as JSON for a run's row."""
    return {_STORED_NAMES.get(name, name): value for name, value in asdict(record).items() if name in names}


def _stored_fields(kind: type[Summary | ControlState], stored: dict[str, Any]) -> dict[str, Any]:
    keys = {each.name: _STORED_NAMES.get(each.name, each.name) for each in fields(kind)}
    return {name: stored[key] for name, key in keys.items() if stored.get(key) is not None}
