"""A thread's events as a conversation, in which each tool call has its result."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from depute.journal import events
from depute.journal.events import Call, Event
from depute.journal.records import EventRecord, ThreadRecord
from depute.pipeline.state.events import decode
from depute.text import one_line
from depute.web.rendering import as_text

UNSHOWN = ("tool_started", "tool_requested", "session_opened", "stage_done")

_TELLING = ("command", "file_path", "pattern", "description", "prompt", "background")


@dataclass
class Use:
    """One call of a tool."""

    call: Call
    result: "Entry | None" = None

    @property
    def arguments(self) -> dict[str, str]:
        given = self.call.arguments
        return {name: as_text(value) for name, value in given.items()} if isinstance(given, dict) else {"": given}

    @property
    def gist(self) -> str:
        arguments = self.arguments
        telling = next((arguments[name] for name in _TELLING if name in arguments), next(iter(arguments.values()), ""))
        return one_line(telling[:1000], 120)


@dataclass
class Entry:
    """One event in a transcript, with its tool calls if it is a reply."""

    record: EventRecord
    event: Event
    uses: list[Use] = field(default_factory=list)
    children: list[ThreadRecord] = field(default_factory=list)

    @property
    def line(self) -> str:
        return one_line(self.event.describe()[:2000], 100 if isinstance(self.event, events.Message) else 240)

    @property
    def is_cut(self) -> bool:
        return self.line != self.event.describe().strip()


def entries(records: Iterable[EventRecord]) -> list[Entry]:
    """The events, with each tool result attached to its call.

    A result whose call is on an earlier page stands alone.
    """
    found: list[Entry] = []
    unanswered: dict[str, Use] = {}
    for record in records:
        entry = Entry(record, event := decode(record))
        if isinstance(event, events.ToolResult) and event.call in unanswered:
            unanswered.pop(event.call).result = entry
            continue
        if isinstance(event, events.Reply):
            entry.uses = [Use(call) for call in event.calls]
            unanswered |= {use.call.id: use for use in entry.uses}
        found.append(entry)
    return found


def link_children(found: Sequence[Entry], children: Iterable[ThreadRecord], until: float) -> None:
    """Give each entry the threads that were started after it and before the next. The page ends at `until`."""
    times = [entry.record.time for entry in found]
    for child in children:
        if child.started < until and (index := bisect_right(times, child.started)):
            found[index - 1].children.append(child)
