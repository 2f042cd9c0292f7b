"""A work's revisions, folded from its events."""

from collections import defaultdict
from dataclasses import dataclass, field

from depute.journal.events import Event
from depute.pipeline.state import events
from depute.pipeline.state.revision import Ask, Revision
from depute.pipeline.state.role_results import Requirement


@dataclass
class Revisions:
    """A work's approved revisions, and the one that is pending."""

    approved: list[tuple[Ask, Revision]] = field(default_factory=list)
    pending: Ask | None = None
    draft: Revision | None = None
    asks: int = 0
    wordings: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Every text that each criterion has been approved with."""

    @property
    def number(self) -> int:
        return len(self.approved) + 1

    @property
    def auto(self) -> bool | None:
        """The `--auto` flag of the latest revision, or None if there has been no revision."""
        latest = self.pending or (self.approved[-1][0] if self.approved else None)
        return latest.auto if latest else None

    def in_force(self, commands: list[str]) -> list[str]:
        """Those of the user's commands that no revision has retired."""
        retired = {command for _, revision in self.approved for command in revision.retired}
        return [command for command in commands if command not in retired]

    def apply(self, event: Event) -> None:
        match event:
            case events.RequirementApproved():
                self._remember(event.requirement)
            case events.RevisionAsked():
                self.pending, self.draft, self.asks = event.ask, None, self.asks + 1
            case events.RevisionDrafted():
                self.draft = event.revision
            case events.RevisionApproved():
                assert self.pending
                self.approved.append((self.pending, event.revision))
                self._remember(event.revision.requirement)
                self.pending = self.draft = None
            case events.RevisionDropped():
                self.pending = self.draft = None
            case _:
                pass

    def _remember(self, requirement: Requirement) -> None:
        for criterion in requirement.criteria:
            self.wordings[criterion.id].add(criterion.text)
