"""Where a work's documents are."""

from pathlib import Path

REQUIREMENT = "Requirement.md"
AS_PUBLISHED = ".Requirement.md"
"""A copy of Requirement.md as depute last wrote it, which tells a person's edit from a merely outdated file."""


def works_folder(root: Path) -> Path:
    return root / ".depute" / "works"


def folder_of(root: Path, run: str) -> Path:
    return works_folder(root) / run


def is_untouched(requirement: Path) -> bool:
    published = requirement.with_name(AS_PUBLISHED)
    return not requirement.exists() or (published.exists() and published.read_bytes() == requirement.read_bytes())
