"""Tab completion. It offers only ids, because a shell evaluates what it is given and a model's words are not safe."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import typer

from depute.errors import DeputeError
from depute.journal.store import Journal
from depute.workspace import consent
from depute.workspace.location import locate

_Completer = Callable[[typer.Context, str], list[str]]


def _from_the_journal(find: Callable[[Journal, Callable[[], str]], Iterable[str | None]]) -> _Completer:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:

        consent.asker.set(None)  # Tab must never ask a question.
        with suppress(DeputeError, OSError):
            if journal := Journal.existing(locate(Path.cwd()).journal):
                ids = find(journal, lambda: journal.run(ctx.params.get("run") or next(iter(ctx.args), "")).id)
                return [name for name in ids if name and name.startswith(incomplete)]
        return []

    return complete


runs = _from_the_journal(lambda journal, _: (run.id for run in reversed(journal.runs())))
tasks = _from_the_journal(lambda journal, run: (task.id for task in journal.tasks(run())))
threads = _from_the_journal(lambda journal, run: (thread.id for thread in journal.threads(run())))
gates = _from_the_journal(lambda journal, run: (gate.id for gate in journal.gates(run(), "open")))
decisions = _from_the_journal(lambda journal, run: (gate.decision for gate in journal.gates(run(), "answered")))
