"""The settings that depute acts on: those of depute.toml, once the user has agreed to the ones that need consent."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from depute import config
from depute.config import FILE_NAME, Settings, Table
from depute.workspace import consent, untracked
from depute.workspace.consent import Permission
from depute.workspace.project import Project

EFFECTS = {
    "sandbox": "lets agents' commands do all that you can",
    "notify": "is run outside the sandbox, or is posted to",
    "providers.*": "is sent your code, and the key that it names",
    "engines.*": "starts a program that works for an agent, with these variables and rights",
    "workspace.env": "sets variables for commands, and can pass on yours",
    "workspace.readable": "lets sandboxed commands read these paths",
    "workspace.writable": "lets sandboxed commands write these paths",
    "forge": "says where your forge token is sent, and whose reviews are acted on",
    "cluster": "is sent your runs and the variables that it names, and can give a worker commands",
}
"""The settings that need consent, and what each does. A table is agreed to whole, but for its harmless keys."""

HARMLESS = {
    *("engine", "model", "roles", "checks", "limits", "review", "prices", "commits"),
    *("workspace.setup", "workspace.network", "providers.*.context_window", "providers.*.timeout", "engines.*.silence"),
    *(f"forge.{key}" for key in ("ci_wait", "require_ci", "watch_interval", "outage_wait", "write_interval")),
    *("forge.ignore_checks", "cluster.heartbeat", "workspace.hidden"),
    # These two need consent for each path that leads out of the repository.
    *("references", "workspace.copy"),
}
"""The settings that need no consent. A setting that is in neither list needs it."""


def load(project: Project, *only: str) -> Settings:
    """Today's settings. Raises `UsageError` if they need a consent that the user has not given.

    With `only`, just those tables are taken and need consent, and the rest have their defaults.
    """
    settings = config.read_unchecked(project.root)
    if not only:
        consent.require(project, permissions(settings, project.root))
        return settings
    part = Settings().model_copy(update={name: getattr(settings, name) for name in only})
    copied = _copied(part, project.root) if "workspace" in only else []
    consent.require(project, [*_in_table(part, ""), *copied])
    return part


def permissions(settings: Settings, root: Path) -> list[Permission]:
    """All that these settings, and the file that holds them, need consent for."""
    return [
        *_in_table(settings, ""),
        *_copied(settings, root),
        *leading_out(settings.references, root, "is given to models"),
        *of_the_file(root),
    ]


def of_the_file(root: Path) -> Iterator[Permission]:
    """The permission for a depute.toml that is a link out of the repository."""
    return leading_out([FILE_NAME], root, "is read, and `depute init` writes it")


def leading_out(names: Iterable[str | Path], root: Path, effect: str) -> Iterator[Permission]:
    """A permission for each path that really lies outside the checkout's files, by `..` or by a link."""
    top = root.resolve()
    for name in names:
        target = Path(os.path.realpath(root / name))
        if not target.is_relative_to(top) or ".git" in target.relative_to(top).parts:
            shown = str((root / name).relative_to(root) if (root / name).is_relative_to(root) else name)
            yield Permission(f"the path {shown}", str(target), "", f"leads out of the repository, and {effect}")


def _copied(settings: Settings, root: Path) -> Iterator[Permission]:
    names = untracked.named(root, settings) if (root / ".git").exists() else []  # A plain folder has no worktrees.
    return leading_out(sorted(names), root, "is copied into worktrees")


def _in_table(table: Table, prefix: str) -> Iterator[Permission]:
    for key, value in _changed(table, prefix).items():
        name = f"{prefix}{key}"
        if name == "workspace":
            assert isinstance(value, Table)
            yield from _in_table(value, "workspace.")
        elif f"{name}.*" in EFFECTS:
            assert isinstance(value, dict)
            for entry, each in value.items():
                yield from _permission(f"{name}.{entry}", f"{name}.*", each)
        elif (name, value) != ("sandbox", "required"):
            yield from _permission(name, name, value)


def _permission(name: str, kind: str, value: object) -> Iterator[Permission]:
    if (shown := _changed(value, f"{kind}.") if isinstance(value, Table) else value) != {}:
        yield Permission(name, shown, FILE_NAME, EFFECTS.get(kind, "is a setting that needs consent"))


def _changed(table: Table, prefix: str) -> dict[str, object]:
    """The table's keys that are neither harmless nor at their default, so that a new default key asks nobody again."""
    values = {
        field.alias or name: getattr(table, name)
        for name, field in type(table).model_fields.items()
        if getattr(table, name) != field.default
    }
    return {key: value for key, value in values.items() if f"{prefix}{key}" not in HARMLESS}
