"""Writing what was detected into depute.toml, around whatever is there."""

from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Item

from depute import config, text
from depute.atomic_write import save
from depute.config import Check, Settings

_HEAD = """\
# depute's settings. `depute doctor` tries them in a fresh worktree.
# model = "provider:model"
"""
_NO_CHECKS = """
# No checks were detected. Name the commands that must stay green:
# [checks]
# test = "./run-tests"
"""


def write(root: Path, before: Settings, after: Settings) -> None:
    """Write the checks, `setup` and `copy` of `after` where they differ from `before`. All else stays as it is."""
    path = root / config.FILE_NAME
    if path.exists() and after == before:
        return
    new = _HEAD if after.checks else _HEAD + _NO_CHECKS
    document = tomlkit.parse(text.read(path) if path.exists() else new)
    for name in before.checks.keys() - after.checks.keys():
        del _table(document, "checks", "")[name]
    for name, check in after.checks.items():
        if check != before.checks.get(name):
            _table(document, "checks", "Every change must keep these green.")[name] = _entry(check)
    if before.workspace.setup and before.workspace.setup != after.workspace.setup:
        del _table(document, "workspace", "")["setup"]
    notes = {
        "setup": (after.workspace.setup, "Again whenever a manifest or lock file changes."),
        "copy": (after.workspace.copied, "From this checkout. Agents can read them, and they are never committed."),
    }
    for key, (value, note) in notes.items():
        if value and key not in document.get("workspace", {}):
            workspace = _table(document, "workspace", "What each worktree needs before the checks can run.")
            workspace[key] = _commented(
                _string(value) if isinstance(value, str) else tomlkit.item(value), note, workspace
            )
    source = tomlkit.dumps(document)
    config.parse(source)
    old = path.read_bytes() if path.exists() else b""
    encoding = text.encoding_of(old)
    save(path.resolve(), text.in_the_form_of(old.decode(encoding), source).encode(encoding))


def _table(document: tomlkit.TOMLDocument, name: str, note: str) -> Any:
    if name not in document:
        document[name] = tomlkit.table().add(tomlkit.comment(note))
    return document[name]


def _commented(item: Item, note: str, table: Any) -> Item:
    return item if isinstance(table, tomlkit.items.InlineTable) else item.comment(note)


def _entry(check: Check) -> Item:
    if check.junit is None:
        return _string(check.run)
    table = tomlkit.inline_table()
    table.update(run=_string(check.run), junit=check.junit)
    return table


def _string(command: str) -> Item:
    return tomlkit.string(command, literal='"' in command and "'" not in command)
