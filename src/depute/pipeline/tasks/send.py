"""Records a person's message for a work's agents. Whichever process drives the work delivers it."""

from depute.errors import UsageError
from depute.journal.changes import changing
from depute.journal.store import Journal
from depute.pipeline.state import events
from depute.pipeline.state.progress import Progress
from depute.text import listed

LONGEST = 20_000


def send(journal: Journal, run: str, text: str, task: str | None) -> str:
    """Record the message, and return a sentence that says who will read it."""
    if not text.strip():
        raise UsageError("The message is empty. Say what should be done differently.")
    if len(text) > LONGEST:
        raise UsageError(f"The message has {len(text):,} characters, and the limit is {LONGEST:,}.")
    revise = f'To change what is built, use `depute revise {run} "..."`.'
    with changing(journal, run) as change:
        progress = Progress.of(journal, run)
        chosen = [progress.task_named(task, run)] if task else list(progress.tasks.values())
        unfinished = [each for each in chosen if each.state not in ("done", "removed")]
        if progress.plan and not unfinished:
            raise UsageError(
                f"{chosen[0].task.id if task else run} is finished, so no builder would read this. {revise}"
            )
        progress.record(change, events.MessageSent(text=text.strip(), task=chosen[0].task.id if task else None))
    if not progress.plan:
        return "Sent. Every agent of the work reads it from now on."
    said = [f"Sent to {listed([each.task.id for each in unfinished], 8)}."]
    if landing := [each.task.id for each in unfinished if each.stage == "commit"]:
        said.append(f"{listed(landing)} has passed its verifier, and reads it only if it is sent back. {revise}")
    if failed := [each.task.id for each in unfinished if each.state == "failed"]:
        said.append(f"{listed(failed)} has failed, and reads it after `depute retry {run}`.")
    return " ".join(said)
