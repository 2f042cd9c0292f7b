"""The `depute` command. Each command imports what it needs when it runs."""

import gc
import sys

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
        _dispatch(sys.argv[1:])
    except BrokenPipeError:
        sys.exit(1)
    except (DeputeError, Paused, OSError) as error:
        echo(strip_controls(str(error)), err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()  # Spares the interpreter one last collection on its way out.


def _dispatch(args: list[str]) -> None:
    match [arg for arg in args if arg != "--json"]:
        # Prompts and scripts poll this, and loading the parser takes longer than the answer does.
        case ["status", run] if args[0] == "status" and run.isascii() and run[:1].isalpha():
            from depute.cli import report
            from depute.steering.run_ref import RunRef

            report.show(RunRef.named(run), "--json" in args)
        case _:
            from depute.cli.app import app

            app(args, prog_name="depute")
