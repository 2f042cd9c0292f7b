"""The `depute` command. Each command imports what it needs when it runs, so that `status` starts quickly."""

import gc
import sys


def main() -> None:
    # Importing makes many objects and no garbage, and at the default threshold a fifth of its time goes on collecting.
    gc.set_threshold(50_000)
    import typer

    from depute.cli.app import app
    from depute.errors import DeputeError, UsageError
    from depute.text import inert

    try:
        app(prog_name="depute")
    except (DeputeError, OSError) as error:
        typer.echo(inert(str(error)), err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()  # Spares the interpreter one last collection on its way out.
