"""A run's events, as they come and as they are printed."""

import textwrap
import time

from depute.cli.terminal import dim
from depute.journal.records import EventRecord, Json
from depute.pipeline.state import events
from depute.steering.run_ref import RunRef
from depute.text import one_line, strip_controls, timestamp


class Stream:
    """The condensed events of a run, or all those of one thread."""

    def __init__(self, target: RunRef, thread: str | None = None, after: int = 0) -> None:
        self._target = target
        self._thread = thread
        self._seen = after

    def new(self) -> list[EventRecord]:
        hidden = () if self._thread else events.detail_types()
        records = self._target.journal.events(self._target.id, after=self._seen, thread=self._thread, without=hidden)
        self._seen = records[-1].seq if records else self._seen
        return records


def as_line(record: EventRecord, *, whole: bool = False) -> str:
    said = events.decode(record).describe()
    shown = textwrap.indent(strip_controls(said), "    ").lstrip() if whole else one_line(said, 200)
    clock = time.strftime("%H:%M:%S", time.localtime(record.time))
    return dim(f"{clock} {record.thread or '':<4} ") + shown


def as_object(record: EventRecord) -> Json:
    head = {"seq": record.seq, "time": timestamp(record.time), "type": record.type, "thread": record.thread}
    return head | {name: value for name, value in record.data.items() if name != "native"}
