"""Where a work's documents are."""

from pathlib import Path

REQUIREMENT = "Requirement.md"
AS_PUBLISHED = ".Requirement.md"
"""Tells a person's edit from a file that a driver on another host has outdated."""


def works_folder(root: Path) -> Path:
    return root / ".depute" / "works"


def folder_of(root: Path, run: str) -> Path:
    return works_folder(root) / run


def is_untouched(requirement: Path) -> bool:
    published = requirement.with_name(AS_PUBLISHED)
    return not requirement.exists() or (published.exists() and published.read_bytes() == requirement.read_bytes())
