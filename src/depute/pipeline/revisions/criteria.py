"""Compares the criteria of two versions of a requirement. A criterion's id is never given to another."""

from collections.abc import Iterable, Iterator

from depute.journal.records import number_of
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.role_results import Requirement
from depute.text import one_line


def problems(progress: Progress, revised: Requirement) -> list[str]:
    """What is wrong with a revised requirement. A dropped criterion may come back under its id, word for word."""
    found = revised.problems()
    if progress.plan is None or progress.requirement is None:
        return found
    now, then = revised.texts, progress.requirement.texts
    moved = {text: name for name, text in then.items() if now.get(name) != text}
    for name, text in now.items():
        if text in moved:
            found.append(f"{name} has the text of {moved[text]}, and a criterion keeps its id: don't renumber")
        elif name not in then and text not in progress.revisions.wordings.get(name, [text]):
            found.append(f"{name} was dropped, and an id is never used again: make it {next_id(progress, now)}")
    return found


def next_id(progress: Progress, taken: Iterable[str] = ()) -> str:
    current = progress.requirement.texts if progress.requirement else ()
    return f"AC-{max(map(number_of, [*progress.revisions.wordings, *current, *taken]), default=0) + 1}"


def changes(old: Requirement | None, new: Requirement) -> Iterator[str]:
    for name in dict.fromkeys([*(old.texts if old else ()), *new.texts]):
        yield from filter(None, [change_to(name, old.texts.get(name) if old else None, new.texts.get(name))])
    if old and (old.title, old.summary.split()) != (new.title, new.summary.split()):
        yield f"The summary now reads: {one_line(f'{new.title}. {new.summary}', 600)}"
    before = old.non_goals if old else []
    yield from (f"Not a goal: {each}" for each in new.non_goals if each not in before)
    yield from (f"No longer ruled out: {each}" for each in before if each not in new.non_goals)


def change_to(name: str, old: str | None, new: str | None) -> str:
    if old == new:
        return ""
    if old is None or new is None:
        return f"{name} is {'dropped' if old else 'new'}: {old or new}"
    return f'{name} changes from "{old}" to "{new}"'
