"""Where a work's review stands, folded from its events."""

from collections.abc import Collection
from dataclasses import dataclass, field

from depute.journal.events import Event
from depute.pipeline.state import events
from depute.pipeline.state.findings import TrackedFinding

_BY_HAND = "hand"


@dataclass
class ReviewRecord:
    """A work's findings from all of its reviews, and what has become of each."""

    latest: events.Reviewed | None = None
    findings: dict[str, TrackedFinding] = field(default_factory=dict)
    """The findings of every review, by id."""
    fixes: dict[str, str] = field(default_factory=dict)
    """The task for each finding that was given one."""
    landed: set[str] = field(default_factory=lambda: {_BY_HAND})
    waived: dict[str, str] = field(default_factory=dict)
    """Who waived each waived finding: `user` or `auto`."""
    audited: bool = False
    void: set[str] = field(default_factory=set)
    outdated: bool = False
    """Whether the work has been revised since the latest review."""

    def apply(self, event: Event) -> None:
        match event:
            case events.Reviewed():
                self.latest, self.outdated = event, False
                self.void.update(event.void)
                self.findings |= {tracked.id: tracked for tracked in event.findings}
                self.audited |= "auditor" in event.domains
            case events.RevisionApproved():
                self.outdated, self.audited = True, False
            case events.FixesPlanned():
                self.fixes |= event.findings
            case events.TaskLanded():
                self.landed.add(event.task)
            case events.FindingsMended():
                self.fixes |= dict.fromkeys(event.findings, _BY_HAND)
            case events.FindingsWaived():
                self.waived |= dict.fromkeys(event.findings, event.by)
            case _:
                pass

    def covers(self, head: str) -> bool:
        return self.latest is not None and self.latest.head == head and not self.outdated

    def fate(self, name: str) -> str:
        """`open`, `fixed`, `waived`, `void`, or `todo` for one that is too slight for a fix task."""
        assert self.latest
        is_current = any(tracked.id == name for tracked in self.latest.findings)
        if name in self.void:
            return "void"
        if name in self.waived:
            return "waived"
        if not self.findings[name].reaches(self.latest.fix_from):
            return "todo"
        # A finding is fixed only if its fix has landed. The next review may just have overlooked it.
        return "open" if is_current or self.fixes.get(name, "") not in self.landed else "fixed"

    def described(self, name: str) -> str:
        words = {"fixed": f"fixed by {self.fixes.get(name)}", "waived": f"waived by {self.waived.get(name)}"}
        words |= {"open": "open", "todo": "left for later", "void": "void, because a revision changed the file"}
        return words[self.fate(name)]

    def having(self, *fates: str) -> list[TrackedFinding]:
        return [tracked for name, tracked in self.findings.items() if self.fate(name) in fates]

    def domains_of(self, fates: Collection[str]) -> set[str]:
        return {domain for tracked in self.having(*fates) for domain in tracked.domains}
