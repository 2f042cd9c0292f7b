"""Records the user's consent: to what a repository's settings ask for, and to running commands with no sandbox.

Consent is kept in the user's state folder, which no repository supplies and no sandboxed command can see.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from depute.atomic_write import save
from depute.errors import UsageError
from depute.text import listed
from depute.workspace.identity import state_home
from depute.workspace.project import Project

VARIABLE = "DEPUTE_TRUST"


@dataclass(frozen=True)
class Permission:
    """One thing that a repository asks for, and that does nothing until the user has agreed."""

    name: str
    value: object
    """The setting's JSON value as it is written, with no variable filled in."""
    file: str
    """The file that asks for the permission. Empty if the permission is for a path."""
    effect: str
    """What the permission allows, worded to follow its name in a sentence."""

    @property
    def place(self) -> str:
        return f"{self.name} in {self.file}" if self.file else self.name

    @property
    def digest(self) -> str:
        return _digest([self.name, self.value])


class Asker(Protocol):
    """Puts a question to a person. Each method records a yes, and returns whether it was given."""

    def permissions(self, project: Project, needed: Sequence[Permission]) -> bool: ...

    def no_sandbox(self, reason: str) -> bool: ...


asker: ContextVar[Asker | None] = ContextVar("asker", default=None)
"""Asks the person at the terminal, if there is one. The `depute` command sets it, until a run's display starts."""


def require(project: Project, wanted: Iterable[Permission]) -> None:
    """Raises `UsageError` unless the user has agreed to all of these, or does so now."""
    if is_given_by_variable() or not (needed := missing(project, wanted)):
        return
    if (person := asker.get()) and person.permissions(project, needed):
        return
    names = listed([each.place for each in needed], most=6)
    raise UsageError(
        f"This repository asks for what you have not agreed to: {names}. "
        f"Run `depute trust` in {project.root} to read it and agree. In CI, set {VARIABLE}=1."
    )


def is_given_by_variable() -> bool:
    return os.environ.get(VARIABLE) == "1"


def missing(project: Project, wanted: Iterable[Permission]) -> list[Permission]:
    """The wanted permissions that the user has not agreed to in any of the repository's checkouts."""
    distinct = {each.digest: each for each in wanted}
    agreed = {digest for digests in _read(project).values() for digest in digests} if distinct else set()
    return [each for digest, each in distinct.items() if digest not in agreed]


def agree(project: Project, permissions: Iterable[Permission]) -> None:
    """Replace the checkout's consent with exactly these, so that an older setting asks again if it comes back."""
    others = {root: digests for root, digests in _read(project).items() if Path(root).is_dir()}
    _write(_record(project), others | {str(project.root): sorted({each.digest for each in permissions})})


def add(project: Project, permissions: Sequence[Permission]) -> None:
    """Add to the checkout's consent. This is for settings that depute itself wrote at the user's request."""
    if permissions:
        record, root = _read(project), str(project.root)
        record[root] = sorted({*record.get(root, []), *(each.digest for each in permissions)})
        _write(_record(project), record)


def carry_over(folder: Project, repository: Project) -> None:
    """Keep the consent that was given in a plain folder, which depute has now made a repository."""
    if folder.git_dir is None and (record := _read(folder)):
        _write(_record(repository), record)


def revoke(project: Project) -> None:
    _record(project).unlink(missing_ok=True)


def accepts_no_sandbox() -> bool:
    return _no_sandbox_record().is_file()


def accept_no_sandbox() -> None:
    """Record the user's yes to commands without a sandbox, for all of their repositories."""
    _write(_no_sandbox_record(), {"accepted": True})


def revoke_no_sandbox() -> None:
    _no_sandbox_record().unlink(missing_ok=True)


def _read(project: Project) -> dict[str, list[str]]:
    """The digests that were agreed to, by checkout. A damaged record agrees to nothing."""
    if project.git_dir and not project.has_state:  # Asking for its folder would give the repository an identity.
        return {}
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {root: list(map(str, digests)) for root, digests in json.loads(_record(project).read_bytes()).items()}
    return {}


def _write(path: Path, record: object) -> None:
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    save(path, json.dumps(record).encode(), shared=True, durable=True)
    path.chmod(0o600)


def _record(project: Project) -> Path:
    if project.git_dir is None:
        return _folder() / f"folder-{_digest(str(project.root))[:16]}.json"
    return project.state_folder("consent") / "agreed.json"


def _no_sandbox_record() -> Path:
    return _folder() / "no-sandbox.json"


def _folder() -> Path:
    return state_home() / "consent"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
