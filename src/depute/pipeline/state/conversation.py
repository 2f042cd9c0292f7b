"""What has become of the comments on a work's pull request, folded from its events."""

from dataclasses import dataclass, field

from depute.journal.events import Event
from depute.pipeline.state import events
from depute.pipeline.state.comment import ReadComment


@dataclass
class Conversation:
    """The comments that depute has read, by key, with the task, the revision and the reply that each has had."""

    read: dict[str, ReadComment] = field(default_factory=dict)
    tasks: dict[str, str] = field(default_factory=dict)
    revisions: dict[str, events.RevisionApproved | events.RevisionDropped | None] = field(default_factory=dict)
    """How the revision for a comment was decided. None while it is undecided."""
    replied: set[str] = field(default_factory=set)
    bot_rounds: int = 0
    """How many times in a row only bots have asked for changes."""

    def apply(self, event: Event) -> None:
        match event:
            case events.CommentsRead():
                self.read |= {each.key: each for each in event.comments}
                asks = any(each.action == "fix" for each in event.comments)
                self.bot_rounds = self.bot_rounds + asks if all(each.is_bots for each in event.comments) else 0
            case events.FixesPlanned():
                self.tasks |= event.comments
            case events.RevisionAsked():
                self.revisions |= dict.fromkeys(event.comments)
            case events.RevisionApproved() | events.RevisionDropped():
                self.revisions = {key: decided or event for key, decided in self.revisions.items()}
            case events.CommentAnswered():
                self.replied.add(event.key)
            case _:
                pass

    def awaiting(self, action: str) -> list[ReadComment]:
        """The comments that call for a fix or a revision, and have been given none yet."""
        given = self.tasks.keys() | self.revisions.keys()
        return [each for key, each in self.read.items() if each.action == action and key not in given]

    @property
    def unanswered(self) -> list[ReadComment]:
        return [each for key, each in self.read.items() if each.needs_reply and key not in self.replied]
