"""The `depute` command. `app` has the table of its commands."""

import gc
import sys

from depute.cli.app import app
from depute.cli.consent_prompt import TerminalAsker
from depute.cli.terminal import echo
from depute.errors import DeputeError, Paused, UsageError
from depute.text import strip_controls
from depute.workspace import consent


def main() -> None:
    # Importing makes many objects and no garbage, and at the default threshold a fifth of its time goes on collecting.
    gc.set_threshold(50_000)
    consent.asker.set(TerminalAsker())
    try:
        app(prog_name="depute")
    except BrokenPipeError:
        sys.exit(1)
    except (DeputeError, Paused, OSError) as error:
        echo(strip_controls(str(error)), err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()  # Spares the interpreter one last collection on its way out.
