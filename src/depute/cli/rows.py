"""Makes the tasks of `depute work --each` from a file's rows. A value goes into a command only as text."""

import re
import shlex
from functools import partial
from pathlib import Path

from depute.errors import UsageError
from depute.jobs import map_input
from depute.pipeline.state import request
from depute.pipeline.state.request import RowJob
from depute.pipeline.state.role_results import MOST_TASKS
from depute.text import one_line

_VARIABLE = re.compile(r"\$(\{[^{}]*\})")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


def read(path: Path, template: str, commands: list[str], layout: map_input.Layout) -> tuple[list[RowJob], list[str]]:
    """The job of each row, and those of the commands that have no placeholder and so are for the whole work."""
    escaped = {command: _VARIABLE.sub(r"${\1}", command) for command in commands}  # ${NAME} is the shell's.
    found = map_input.records(path, "\n".join([template, *escaped.values()]), layout)
    if len(found) > MOST_TASKS:
        raise UsageError(f"{path} has {len(found):,} rows, and a work takes at most {MOST_TASKS}. Split it.")

    jobs: dict[str, RowJob] = {}
    for_all = dict.fromkeys(commands)
    for place, fields in found:
        text, used = map_input.fill(template, fields, place)
        if not used:
            raise UsageError(
                "The request has no placeholder, so every row would get the same task. Use {COLUMN} or {row}."
            )
        if not one_line("".join(used)) or len(text) > request.LONGEST:
            raise UsageError(f"{place}: the columns that the request uses are empty or too long. Mend the row.")
        if text in jobs:
            raise UsageError(f'{place}: "{one_line(text, 80)}" is the task of an earlier row too. Remove one of them.')
        jobs[text] = RowJob(text=text)
        for command, source in escaped.items():
            filled, used = map_input.fill(source, fields, place, partial(_as_word, source, place))
            if used:
                jobs[text].verify.append(filled)
                for_all.pop(command, None)
    return list(jobs.values()), list(for_all)


def _as_word(command: str, place: str, value: str, position: int) -> str:
    """A value as it must be written at this position of a shell command."""
    before = _QUOTED.sub("", command[:position])
    is_in_quotes = re.search(r"[\"'`\\]|<<", before)
    if value.startswith("-") or not value.strip() or not value.isprintable():
        raise UsageError(
            f'{place}: "{one_line(value, 80)}" is empty, looks like an option or has a line break, so it can\'t go '
            "into --verify."
        )
    if not is_in_quotes:
        return shlex.quote(value)
    if re.fullmatch(r"[\w@%+=:,./ -]+", value):
        return value
    raise UsageError(
        f'{place}: "{one_line(value, 80)}" can\'t go safely between the quotes in --verify. Leave them out: '
        "depute quotes it."
    )
