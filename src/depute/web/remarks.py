"""What a person should know before a merge: the warnings, and the missed breaks and findings on their lines."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from depute.journal import events
from depute.pipeline.state.progress import Progress
from depute.steering.run_ref import RunRef
from depute.web.diffs import Diff, File
from depute.workspace.git import Git, readable


@dataclass(frozen=True)
class Remark:
    """A missed break or a finding, with the line that it is about."""

    path: str
    line: int
    code: str | None
    """The text of that line, by which it is found if later commits have moved it. None if the number holds."""
    look: str
    label: str
    words: str
    detail: str


@dataclass
class Placed:
    """Remarks by their place in a diff."""

    by_file: dict[str, dict[int, list[Remark]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    """For each file's name, the remarks under the index of their line."""
    elsewhere: list[Remark] = field(default_factory=list)
    """The remarks whose lines are not in the diff."""
    total: int = 0


def placed(progress: Progress, diff: Diff, git: Git) -> Placed:
    files, found = {file.name: file for file in diff.files}, Placed()
    for remark in [*_findings(progress, git), *_missed_breaks(progress)]:
        found.total += 1
        index = _index_in(files[remark.path], remark) if remark.path in files else None
        (found.elsewhere if index is None else found.by_file[remark.path][index]).append(remark)
    return found


def warnings(work: RunRef) -> list[str]:
    """The warnings in the work's log, each once."""
    logged = map(events.decode, work.journal.events(work.id, only=[events.Noted.type, events.Degraded.type]))
    wanted = (each for each in logged if not (isinstance(each, events.Noted) and each.is_routine))
    return list(dict.fromkeys(each.describe() for each in wanted))


def _findings(progress: Progress, git: Git) -> Iterator[Remark]:
    review = progress.review
    for tracked in review.having("open", "waived", "todo"):
        assert review.latest
        finding = tracked.finding
        as_reviewed = git.run_sync("cat-file", "blob", f"{review.latest.head}:{finding.file}").stdout.split("\n")
        code = readable(as_reviewed[finding.line - 1]) if 0 < finding.line <= len(as_reviewed) else None
        label = f"{tracked.id}, {finding.severity}, {review.described(tracked.id)}"
        look = "bad" if tracked.reaches("high") else "ask"
        yield Remark(finding.file, finding.line, code, look, label, finding.summary, finding.scenario)


def _missed_breaks(progress: Progress) -> Iterator[Remark]:
    for each in progress.in_state("done"):
        for missed in each.proof.missed if each.proof else []:
            words = f"No test noticed this break: {missed.description}."
            code = missed.removed[0] if missed.removed else None
            yield Remark(missed.path, missed.line, code, "ask", "Missed break", words, missed.diff)


def _index_in(file: File, remark: Remark) -> int | None:
    """The nearest line of the new file that has the remark's code."""
    distances = {
        index: abs(line.number - remark.line)
        for index, line in enumerate(file.lines)
        if line.number and line.kind != "removed"
        if (line.number == remark.line if remark.code is None else line.text[1:].strip() == remark.code.strip())
    }
    return min(distances, key=distances.__getitem__, default=None)
