"""Where a work's documents are."""

from pathlib import Path

from depute.saving import hide_from_git, save
from depute.text import inert

REQUIREMENT = "Requirement.md"


def works_folder(root: Path) -> Path:
    return root / ".depute" / "works"


def folder_of(root: Path, run: str) -> Path:
    return works_folder(root) / run


def write_document(root: Path, name: str, content: str) -> None:
    hide_from_git(works_folder(root))
    save(works_folder(root) / name, inert(content).encode(), shared=True)
