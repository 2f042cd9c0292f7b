"""What a gate says of a second draft: the note that sent the first back, and what has changed since."""

import difflib
from collections.abc import Sequence

from depute.pipeline.state.role_results import Plan, Requirement
from depute.text import one_line


def explained(notes: Sequence[str], before: Requirement | Plan | None, after: Requirement | Plan) -> str:
    """Empty for a first draft."""
    if before is None:
        return ""
    differences = list(difflib.unified_diff(_lines(before), _lines(after), n=0))[2:]
    changes = [f"{line[0]} {line[1:]}" for line in differences if not line.startswith("@")]
    heading = "Changed since the last draft:" if changes else "Nothing has changed since the last draft."
    return "\n".join([f"Your note: {one_line(notes[-1] if notes else '', 500)}", heading, *changes])


def _lines(draft: Requirement | Plan) -> Sequence[str]:
    if isinstance(draft, Requirement):
        criteria = [f"{each.id}: {each.text}" for each in draft.criteria]
        lines = [draft.title, *draft.summary.splitlines(), *criteria, *(f"Not a goal: {g}" for g in draft.non_goals)]
    else:
        lines = draft.design.splitlines()
        for task in draft.tasks:
            after = [f"after {', '.join(task.depends_on)}"] if task.depends_on else []
            facts = [task.title, task.description, *after, *task.marks, *(f"$ {each}" for each in task.verify)]
            lines += [f"{task.id}: {fact}" for fact in facts]
    return [one_line(line) for line in lines if line.strip()]
