"""The project's settings, with the checks and the setup that `--check` and `--setup` give."""

from depute import config, detection
from depute.cli.options import typed
from depute.config import Settings
from depute.errors import UsageError
from depute.workspace import trusted_settings
from depute.workspace.location import Location


def settings_with(location: Location, commands: list[str], setup: str | None) -> Settings:
    commands = [typed(each) or "" for each in commands]
    if not all(each.strip() for each in commands):
        raise UsageError("--check is empty. Give the command that runs the tests.")
    settings = trusted_settings.load(location)
    if commands:
        settings = settings.model_copy(
            update={"checks": {f"test {n}": config.Check(run=run) for n, run in enumerate(commands, 1)}}
        )
    settings = detection.complete(settings, location.root)
    if not settings.checks:
        raise UsageError(
            f"No checks were found. Give the command that runs the tests with --check, or in {config.FILE_NAME}."
        )
    if setup is None:
        return settings
    return settings.model_copy(
        update={"workspace": settings.workspace.model_copy(update={"setup": setup.strip() or None})}
    )
