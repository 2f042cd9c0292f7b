"""`depute init`: a depute.toml from what the project shows."""

import json
from collections.abc import Iterator
from pathlib import Path

from depute import config, detection
from depute.cli.options import AsJson
from depute.cli.terminal import echo
from depute.config import Settings
from depute.detection import settings_file
from depute.text import strip_controls
from depute.workspace import consent, trusted_settings
from depute.workspace.location import locate


def init(as_json: AsJson = False) -> None:
    """Write depute.toml with the checks and the setup that are detected here. What it already has is kept."""

    location = locate(Path.cwd())
    location.require_repository()
    path = location.root / config.FILE_NAME
    consent.require(location, trusted_settings.of_the_file(location.root))
    before, found = config.read_unchecked(location.root), detection.survey(location.root)
    after = found.added_to(before)
    outcome = "created" if not path.exists() else "kept" if after == before else "extended"
    settings_file.write(location.root, before, after)
    old, new = (trusted_settings.permissions(each, location.root) for each in (before, after))
    consent.add(location, [each for each in new if each not in old])
    if as_json:
        shown = after.model_dump(mode="json", by_alias=True, include={"checks", "workspace"})
        return echo(json.dumps({"path": str(path), "outcome": outcome, "toolchains": found.toolchains, **shown}))
    advice = "Next, `depute doctor` tries these in a fresh worktree." if after.checks else "Add your [checks] to it."
    lines = [
        f"Found {', '.join(found.toolchains) or 'no tests or linters among the files that git tracks'}.",
        f"{outcome.capitalize()} {path}{', which has its own checks' if before.checks else ''}.",
        *_rows(after),
        advice,
    ]
    return echo(strip_controls("\n".join(lines)))


def _rows(settings: Settings) -> Iterator[str]:
    rows = [(f"check {name}", check.run) for name, check in settings.checks.items()]
    rows += [("setup", settings.workspace.setup or ""), ("copy", ", ".join(settings.workspace.copied))]
    width = max(len(label) for label, _ in rows)
    return (f"  {label:<{width}}  {value}" for label, value in rows if value)
