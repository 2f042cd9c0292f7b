"""Keeping Requirement.md current without ever writing over a person's edit."""

from itertools import count
from pathlib import Path

from depute.pipeline import requirement_file
from depute.pipeline.folders import AS_PUBLISHED, REQUIREMENT, folder_of, is_untouched, write_document
from depute.pipeline.results import Requirement

_TAKEN = ".Requirement.taken"


def publish_requirement(root: Path, run: str, requirement: Requirement) -> None:
    for name in (REQUIREMENT, AS_PUBLISHED):
        write_document(root, f"{run}/{name}", requirement_file.render(requirement))


def note_taken(path: Path, seq: int) -> None:
    """The edit has gone to a driver on another host. What that drafts after event `seq` may replace it."""
    if not is_untouched(path):
        path.with_name(_TAKEN).write_bytes(b"%d\n" % seq + path.read_bytes())


def replace_requirement(root: Path, run: str, new: Requirement | None, expected: Requirement | None = None) -> str:
    """If the file says anything but `new` or `expected`, that is kept, under the name that this returns."""
    path, kept = folder_of(root, run) / REQUIREMENT, ""
    if path.exists() and not any(requirement_file.says(path, each) for each in (new, expected) if each):
        names = (f"Requirement.dropped{f'-{number}' * (number > 1)}.md" for number in count(1))
        kept = next(name for name in names if not path.with_name(name).exists())
        path.replace(path.with_name(kept))
    if new:
        publish_requirement(root, run, new)
    return kept


def bring_up_to_date(root: Path, run: str, requirement: Requirement, changed: int) -> None:
    """`changed` numbers the last new event that bears on it. An edit that no driver has taken stays."""
    path = folder_of(root, run) / REQUIREMENT
    taken = path.with_name(_TAKEN)
    seq, _, edit = taken.read_bytes().partition(b"\n") if taken.exists() else (b"0", b"", None)
    if is_untouched(path):
        publish_requirement(root, run, requirement)
    elif requirement_file.says(path, requirement):
        path.with_name(AS_PUBLISHED).write_bytes(path.read_bytes())
    elif edit == path.read_bytes() and changed > int(seq):
        replace_requirement(root, run, requirement)
        taken.unlink()
