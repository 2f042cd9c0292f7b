"""What the project's earlier works recorded about its files: cautions, decisions and findings that are still open."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from depute.journal.records import RunRecord
from depute.journal.store import Journal
from depute.pipeline.checks import guarded_files
from depute.pipeline.evidence import trailers
from depute.pipeline.state.progress import Progress
from depute.text import listed, one_line
from depute.workspace.git import Git, readable

MOST_WORKS = 10
MOST_NOTES = 8
LONGEST_NOTE = 300


@dataclass(frozen=True)
class _Note:
    work: str
    files: Collection[str]
    text: str


@dataclass(frozen=True)
class EarlierWorks:
    """The notes of the latest works that a commit holds, newest first."""

    notes: list[_Note]

    @classmethod
    def before(cls, journal: Journal, run: str, git: Git, base: str) -> Self:
        works = [each for each in reversed(journal.runs()) if each.summary.commits and each.id != run]
        merged = (each for each in works[: 5 * MOST_WORKS] if _is_in(base, each, git))
        return cls([note for each in islice(merged, MOST_WORKS) for note in _notes_of(journal, each.id, git)])

    def about(self, paths: Iterable[str], text: str = "") -> list[str]:
        """The notes on these paths, and on the files that `text` names."""
        wanted, words = list(paths), set(re.findall(r"[\w./-]*\w", text))
        lines = []
        for note in self.notes:
            if shared := [
                path for path in note.files if guarded_files.lists(wanted, path) or words & {path, Path(path).name}
            ]:
                lines.append(f"{note.work}, on {listed(shared, 2)}: {one_line(note.text, LONGEST_NOTE)}")
        return list(dict.fromkeys(lines))[:MOST_NOTES]


def _is_in(base: str, work: RunRecord, git: Git) -> bool:
    """Whether a work has been merged. Its trailers show that even after a rebase or a squash."""
    mark = f"--grep=Depute-Token: {trailers.token_of(work)}"
    return bool(
        git.run_sync("rev-list", "-1", f"--since={int(work.created) - 86400} +0000", "-F", mark, base, "--").stdout
    )


def _notes_of(journal: Journal, run: str, git: Git) -> Iterator[_Note]:
    progress = Progress.of(journal, run)
    for each in progress.review.having("open", "todo", "waived"):
        yield _Note(run, [each.finding.file], f"An unmended {each.finding.severity} finding: {each.finding.summary}")

    def files_of(task: str | None) -> list[str]:
        commits = "".join(f"{commit}\n" for commit, name in progress.landed.items() if task in (None, name))
        changed = git.run_sync(
            "diff-tree", "--stdin", "-r", "-z", "--name-only", "--no-commit-id", stdin=commits
        ).stdout
        return list(dict.fromkeys(filter(None, readable(changed).split("\0"))))

    for gate in journal.gates(run, "answered"):
        if gate.decision and gate.question.thread and gate.answer:
            chosen = one_line(gate.answer.chosen or gate.answer.note, 120)
            yield _Note(run, files_of(gate.question.task), f'Decided "{chosen}" on: {gate.question.summary}')
    for task in progress.in_state("done"):
        if task.handoff and task.handoff.caution:
            yield _Note(run, files_of(task.task.id), f"Caution: {task.handoff.caution}")
