"""What a run has spent, by role, model and task."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from depute.journal.records import ThreadRecord, Usage
from depute.steering import formatting
from depute.steering.run_ref import RunRef

MOST_ROWS = 50


@dataclass(frozen=True)
class Portion:
    """The spending of one group of threads, such as those of one role."""

    name: str
    threads: list[ThreadRecord]
    usage: Usage

    @property
    def tokens(self) -> int:
        return self.usage.input_tokens + self.usage.output_tokens

    @property
    def cost(self) -> str:
        return formatting.cost(self.usage) if self.usage.requests else "no requests"


@dataclass(frozen=True)
class Table:
    """A run's spending, grouped by role, model, task or work."""

    by: str
    portions: list[Portion]
    """The groups, the most costly first."""
    total: Portion


def tables(target: RunRef) -> list[Table]:
    """The cost tables of a run. Those of a batch include the threads of its works."""
    journal = target.journal
    family = journal.run(target.id).family
    threads = [(run, thread) for run in family for thread in journal.threads(run)]

    def table(by: str, name_of: Callable[[str, ThreadRecord], str]) -> Table:
        groups = defaultdict(list)
        for run, thread in threads:
            groups[name_of(run, thread)].append(thread)
        portions = [_portion(name, group) for name, group in groups.items()]
        portions.sort(key=lambda portion: (portion.usage.cost_usd or 0, portion.tokens), reverse=True)
        if rest := portions[MOST_ROWS:]:
            portions[MOST_ROWS:] = [
                _portion(f"{len(rest):,} more", (each for portion in rest for each in portion.threads))
            ]
        return Table(by, portions, _portion("All", (thread for _, thread in threads)))

    if not threads:
        return []
    found = [table("role", lambda _, thread: thread.agent), table("model", lambda _, thread: thread.model)]
    if len(family) > 1:
        found.append(table("work", lambda run, _: run))
    elif any(thread.task for _, thread in threads):
        found.append(table("task", lambda _, thread: thread.task or "No task"))
    return found


def _portion(name: str, threads: Iterable[ThreadRecord]) -> Portion:
    listed = list(threads)
    return Portion(name, listed, sum((thread.usage for thread in listed), Usage()))
