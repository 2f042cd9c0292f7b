"""What the tests of `depute mcp` and of the plugin share."""

from contextlib import suppress
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).parent.parent.parent


def drivers(project):
    """The detached drivers that are at work in this project."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cmdline()[-4:-1] == ["-m", "depute", "resume"] and process.cwd() == str(project.root):
                found.append(process)
    return found


def end_drivers(project):
    for driver in drivers(project):
        with suppress(psutil.Error):
            driver.kill()
