"""A check's command, rewritten so that each step reports how it ended, and the reading of those reports.

The rewriting changes no status and no branch that the command takes, so it can't turn a red command green, as
`pipefail` does with `! linter | grep -q E501`. It uses nothing that bash 3.2 lacks.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from depute.pipeline.checks.command_steps import Stage, Step, steps_of
from depute.text import one_line
from depute.workspace.processes.shell import NOTES

DRAINED_BYTES = 64_000_000
DRAINED_SECONDS = 20
"""With `DRAINED_BYTES`, how long a pipe is drained after its reader has left. After that the writer is cut off."""

SIGPIPE = 141
UNPARSED = "one of its lines"

# A note is a line: what happened, the step's number, its status, and the status of each stage. It is all one line
# here, so that bash's messages keep their line numbers.
_FUNCTIONS = (
    '_depute_fd=${notes}; _depute_note() {{ echo "$*" >&"$_depute_fd"; return "$3"; }}; '
    '_depute_drain() ( set +e; [ "$3" = 0 ] || exit "$3"; exec 9<&0; head -c {size} <&9 & reader=$!; '
    "{{ sleep {seconds}; kill -9 $reader; }} </dev/null 9<&- & timer=$!; "
    'wait $reader && ! read -r -n 1 -t 1 <&9 || _depute_note cut "$1" 0 "$2"; kill -9 $timer; exit 0 ); '
)
_READS_ALL = re.compile(r"(?:tail|tee|cat|sort|wc|uniq|tr|cut)\b")
_NEVER_ENDS = re.compile(r"yes\b|(?:tail|journalctl|.* logs)\b.* (?:-\w*[fF]|--follow)\b")
_LEAVES_EARLY = re.compile(r"\|\s*(?:head|grep|rg|sed|awk|read)\b")


@dataclass(frozen=True)
class Trace:
    """What the steps of one run reported."""

    failure: tuple[str, int] | None = None
    """The first step whose failure counts, with its exit status."""
    failed: list[str] = field(default_factory=list)
    """Every step that failed, also where the command dealt with that."""
    unrun: list[str] = field(default_factory=list)
    """The steps that were never reached, and the loops that were left midway."""


@dataclass(frozen=True)
class Traced:
    """A command and the script that runs in its place."""

    script: str
    steps: Sequence[Step] = ()

    @classmethod
    def of(cls, command: str, timeout: float) -> Self:
        steps = steps_of(command)
        if steps is None:
            return cls.roughly(command)
        if len(steps) == 1 and len(steps[0].stages) == 1 and steps[0].text == command.strip() and "<<" not in command:
            return cls(command)
        # Order at one position: closings before openings, an inner end before an outer, an outer start before an inner.
        insertions = sorted(
            (place, is_opening, number if is_opening else -number, order, text)
            for number, step in enumerate(steps)
            for order, (place, is_opening, text) in enumerate(_insertions(number, step))
        )
        script = command
        for place, *_, text in reversed(insertions):
            script = script[:place] + text + script[place:]
        return cls(_functions(min(DRAINED_SECONDS, max(int(timeout / 4), 1))) + script, steps)

    @classmethod
    def roughly(cls, command: str) -> Self:
        """Trace a command that can't be parsed, with bash's ERR trap and pipefail, each only where it can't mislead."""
        handles_status = re.search(r"\$\?|PIPESTATUS|set \+", command)
        trap = "" if handles_status else "trap '{ _depute_note error 0 $?; } 2>/dev/null && :' ERR; "
        asks = re.search(r"(?:^|[\s(;])(?:!|if|elif|while|until)\s[^\n;]*\||\$\([^)]*\||\|.*&&", command)
        pipefail = "" if asks or _LEAVES_EARLY.search(command) else "set -o pipefail; "
        return cls(_functions(DRAINED_SECONDS) + trap + pipefail + command)

    def read(self, notes: str) -> Trace:
        """Judge the notes that the script wrote."""
        failure: tuple[str, int] | None = None
        begun, ended, failed, cut = set[int](), set[int](), set[int](), dict[int, int]()
        for event, numbers in re.findall(r"^(begun|ended|cut|error)((?: \d{1,6}){2,})$", notes, re.MULTILINE):
            number, status, *statuses = map(int, numbers.split())
            if event == "error" and status != SIGPIPE:
                failure = failure or (UNPARSED, status)
            elif event == "begun":
                begun.add(number)
            elif event == "cut":
                cut[number] = max(cut.get(number, 0), *statuses, 0)
            elif event == "ended" and number < len(self.steps):
                ended.add(number)
                step = self.steps[number]
                own = _own_failure(step, status)
                hidden = 0 if own else _hidden_failure(step, statuses, cut.pop(number, 0))
                if hidden or (own and not step.has_fallback):
                    failed.add(number)
                if hidden or (own and step.counts):
                    failure = failure or (_name(step.text), own or hidden)
        unrun = [
            _name(step.text)
            for number, step in enumerate(self.steps)
            if (step.is_expected and number not in begun) or (step.is_loop and number in begun - ended)
        ]
        return Trace(failure, _innermost([self.steps[number] for number in sorted(failed)]), unrun)


def _functions(seconds: int) -> str:
    return _FUNCTIONS.format(notes=NOTES, size=DRAINED_BYTES, seconds=seconds)


def _insertions(number: int, step: Step) -> Iterator[tuple[int, bool, str]]:
    """Each text to insert around a step: its position, whether it opens, and the text.

    `&& :` passes a status on without triggering `set -e`.
    """
    yield step.stages[0].start, True, f"{{ {{ _depute_note begun {number} $?; }} 2>/dev/null && :; "
    for index, stage in enumerate(step.stages):
        if index and _is_drained(step, stage):
            yield stage.start, True, "{ "
            yield stage.end, False, f"; {{ _depute_drain {number} {index} $?; }} >/dev/null 2>&1; }}"
    separator = "\n" if step.has_heredoc else "; "
    ending = f'{{ _depute_note ended {number} $? "${{PIPESTATUS[@]}}"; }} 2>/dev/null && :; }}'
    yield step.stages[-1].end, False, separator + ending


def _is_drained(step: Step, stage: Stage) -> bool:
    """Whether to drain a pipe after a stage that may exit early, so that the writer ends with its own status."""
    if not step.stages_count or step.has_heredoc or _NEVER_ENDS.match(step.stages[0].text):
        return False
    return not _READS_ALL.match(stage.text)


def _own_failure(step: Step, status: int) -> int:
    """A step's status, or 0 if that is no failure: the step was cut off, or it waited for a killed process."""
    if step.is_container or status == SIGPIPE or (step.text.startswith("wait") and status > 128):
        return 0
    return status


def _hidden_failure(step: Step, statuses: list[int], cut_before: int) -> int:
    """The status of the first stage of a pipe that failed for a reason of its own, or 0."""
    # The parser does not take apart what follows `<<` on its line.
    is_forgiven = step.has_heredoc and "||" in step.text.partition("\n")[0]
    if not step.stages_count or is_forgiven or len(statuses) < 2:
        return 0
    texts = [stage.text for stage in step.stages] if len(step.stages) == len(statuses) else []
    for index, status in enumerate(statuses):
        if index >= cut_before and status not in (0, SIGPIPE) and not (status == 1 and _is_filter(texts, index)):
            return status
    return 0


def _innermost(steps: list[Step]) -> list[str]:
    """The names of the steps, without the groups that failed only because a step in them did."""
    return list(dict.fromkeys(_name(step.text) for step in steps if not any(map(step.holds, steps))))


def _is_filter(stages: list[str], index: int) -> bool:
    """Whether a stage is a grep for which no match is no failure: it drops noise, or picks files for xargs."""
    if not 0 < index < len(stages) - 1 or not re.match(r"[ef]?grep\b", stages[index]):
        return False
    return bool(re.search(r" -\w*v", stages[index])) or stages[index + 1].startswith("xargs")


def _name(text: str) -> str:
    return f"`{one_line(text, 80)}`"
