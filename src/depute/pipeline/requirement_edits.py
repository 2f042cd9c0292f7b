"""Keeping Requirement.md current without ever writing over a person's edit."""

from pathlib import Path

from depute.pipeline import requirement_file
from depute.pipeline.document_files import DocumentFiles
from depute.pipeline.folders import AS_PUBLISHED, REQUIREMENT, folder_of, is_untouched, works_folder
from depute.pipeline.results import Requirement
from depute.saving import make_private, save
from depute.text import inert

_TAKEN = ".Requirement.taken"


def publish_draft(root: Path, run: str, draft: Requirement, previous: Requirement | None) -> None:
    """An edit that was made while the specifier wrote `draft`, and so is not `previous`, is set aside."""
    path = folder_of(root, run) / REQUIREMENT
    if not (is_untouched(path) or any(requirement_file.says(path, each) for each in (draft, previous) if each)):
        DocumentFiles(root).set_aside(f"{run}/{REQUIREMENT}")
    _publish(root, run, draft)


def note_taken(path: Path, seq: int) -> None:
    """The edit has gone to a driver on another host. What that drafts after event `seq` may replace it."""
    if not is_untouched(path):
        save(path.with_name(_TAKEN), b"%d\n" % seq + path.read_bytes(), private=True)


def replace_requirement(root: Path, run: str, new: Requirement | None, expected: Requirement | None = None) -> str:
    """If the file says anything but `new` or `expected`, that is kept, under the name that this returns."""
    path, kept = folder_of(root, run) / REQUIREMENT, ""
    if path.exists() and not any(requirement_file.says(path, each) for each in (new, expected) if each):
        kept = DocumentFiles(root).set_aside(f"{run}/{REQUIREMENT}", "dropped").name
    if new:
        _publish(root, run, new)
    return kept


def bring_up_to_date(root: Path, run: str, requirement: Requirement, changed: int) -> None:
    """`changed` numbers the last new event that bears on it. An edit that no driver has taken stays."""
    path = folder_of(root, run) / REQUIREMENT
    taken = path.with_name(_TAKEN)
    seq, _, edit = taken.read_bytes().partition(b"\n") if taken.exists() else (b"0", b"", None)
    if is_untouched(path):
        _publish(root, run, requirement)
    elif requirement_file.says(path, requirement):
        _accept(path)
    elif edit == path.read_bytes() and changed > int(seq):
        replace_requirement(root, run, requirement)
        taken.unlink()


def _accept(path: Path) -> None:
    """The person's wording of the current requirement no longer counts as an edit."""
    save(path.with_name(AS_PUBLISHED), path.read_bytes(), shared=True, private=True)


def _publish(root: Path, run: str, requirement: Requirement) -> None:
    make_private(works_folder(root))
    path = folder_of(root, run) / REQUIREMENT
    if requirement_file.has_comments(path):  # No requirement holds those, so only the file does.
        if requirement_file.says(path, requirement):
            _accept(path)
            return
        DocumentFiles(root).set_aside(f"{run}/{REQUIREMENT}")
    for each in (path, path.with_name(AS_PUBLISHED)):
        save(each, inert(requirement_file.render(requirement)).encode(), shared=True, private=True)
