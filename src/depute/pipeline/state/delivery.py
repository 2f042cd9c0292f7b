"""How far a work has come on its forge, folded from its events."""

from dataclasses import dataclass, field

from depute.journal.events import Event
from depute.pipeline.state import events
from depute.pipeline.state.role_results import Investigation


@dataclass
class Delivery:
    """The state of a work's issue, pull request and CI."""

    investigation: Investigation | None = None
    sub_issues: list[int] = field(default_factory=list)
    base: str = ""
    """The latest commit of the base branch that was merged into the work's branch. Empty until one has been."""
    conflict: events.BaseConflicts | None = None
    published: events.Published | None = None
    ci: events.CiReported | None = None
    merged: str = ""
    closed: bool = False
    merged_pulls: list[int] = field(default_factory=list)
    """The merged pull requests of earlier revisions."""
    sync: events.SyncAsked | None = None
    """The latest request to bring in the base, in this revision."""
    has_synced: bool = False
    follow_ups: int = 0
    """How often a person has asked for a sync or a pull request, in this revision."""
    auto: bool | None = None
    """The `--auto` flag of the latest such request, unless a revision has been asked for since."""
    squashed: events.Squashed | None = None

    def apply(self, event: Event) -> None:  # noqa: C901
        self._follow_up(event)
        match event:
            case events.Investigated():
                self.investigation = event.investigation
            case events.Decomposed():
                self.sub_issues = event.issues
            case events.CaughtUp():
                self.base = event.base
            case events.BaseConflicts():
                self.conflict = event
            case events.Published():
                self.published = event
            case events.CiReported():
                self.ci = event
            case events.PullMerged():
                self.merged = event.commit
            case events.IssueClosed():
                self.closed = True
            case events.RevisionApproved():
                self._reopen()
            case events.FreshStart():
                self.conflict = self.ci = None
            case _:
                pass

    def _follow_up(self, event: Event) -> None:
        if isinstance(event, events.FollowUp):
            self.follow_ups, self.auto = self.follow_ups + 1, event.auto
        if isinstance(event, events.SyncAsked):
            self.sync, self.has_synced, self.conflict = event, True, None
        if isinstance(event, events.RevisionAsked):
            self.auto = None
        if isinstance(event, events.Squashed):
            self.squashed = event

    def _reopen(self) -> None:
        self.sync, self.follow_ups = None, 0
        if self.merged and self.published:
            self.merged_pulls.append(self.published.pull)
            self.published = None
        self.merged, self.closed, self.conflict, self.ci = "", False, None, None

    @property
    def is_ready_to_merge(self) -> bool:
        """Whether the work has an open pull request, and has not ended in any other way."""
        return self.published is not None and not (self.merged or self.sub_issues or self.closed)

    @property
    def outcome(self) -> str:
        """What became of the issue, for people to read once the work is done."""
        if self.merged:
            return f"merged as {self.merged[:8]}"
        if self.sub_issues:
            return f"split into {', '.join(f'#{number}' for number in self.sub_issues)}"
        if self.closed:
            verdict = self.investigation.verdict if self.investigation else "confirmed"
            return "closed as " + ("invalid" if verdict == "invalid" else "already done")
        return "ready to merge" if self.is_ready_to_merge else "left open, with no change"

    def is_published(self, head: str) -> bool:
        return self.published is not None and self.published.head == head
