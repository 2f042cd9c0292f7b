"""The trailers of a task's commit. This is a stored format: add to it, and never change what is there."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from wcmatch import glob

from depute.config import Check
from depute.forges import markup
from depute.journal.records import RunRecord, number_of
from depute.journal.scope import digest
from depute.masking import mask
from depute.pipeline.state.check_result import Before, State
from depute.pipeline.state.proof import Standing
from depute.text import one_line, quote_if_unprintable
from depute.workspace.git import Git, readable
from depute.workspace.untracked import GLOB_FLAGS

LONGEST_VALUE = 100_000
"""The most bytes in a trailer's value. The system refuses a command argument that is much longer."""
MOST_CRITERIA = 10_000
WIDTH = 100
"""The most bytes in a line. A longer trailer is folded: a line ends in a backslash, and a space starts the next."""

_TRAILER = re.compile(r"([A-Za-z][\w-]*):(?: (.*))?")
_FIELD = re.compile(r'([a-z-]+)=("(?:[^"\\]|\\.)*"|[^\s"]+)(?: +|$)')
_STATES: dict[str, State] = {state: state for state in get_args(State)}
_STANDINGS: dict[str, Standing] = {standing: standing for standing in get_args(Standing)}

_Trailers = list[tuple[str, str]]


@dataclass(frozen=True)
class Command:
    """A command that passed with the task's change."""

    check: Check
    own: bool = True
    """Whether the command is the task's own, and not one of the project's checks."""
    before: Before = field(default_factory=Before)
    after: State = "passed"
    """The command's result with the change.

    It is `unknown` for a slow check, which runs only after the commit is made.
    """


@dataclass(frozen=True)
class Share:
    """How a task's share of one criterion stood when it landed."""

    standing: Standing
    tests: list[str] = field(default_factory=list)
    awaited: list[str] = field(default_factory=list)
    """The other tasks that serve the criterion, and had yet to land."""


@dataclass(frozen=True)
class Record:
    """What one commit says of one task."""

    work: str
    token: str
    """A value that tells apart works that were given the same id in different clones."""
    revision: int
    task: str
    criteria: dict[str, str]
    """The text of each criterion that the task serves, by id."""
    commands: list[Command] = field(default_factory=list)
    setup: str = ""
    damage: str = ""
    """Why the record's commands could not be read, if they could not."""
    shares: dict[str, Share] = field(default_factory=dict)
    """The task's share of each criterion. A commit that was made without proof has none."""
    required: list[str] = field(default_factory=list)
    """The ids of all the work's criteria."""


def token_of(work: RunRecord) -> str:
    return digest(work.id, work.created)[:8]


def written(record: Record) -> str:
    lines = [
        f"Depute-Work: {record.work}",
        f"Depute-Revision: {record.revision}",
        f"Depute-Task: {record.task}",
        f"Depute-Criteria: {', '.join(record.criteria) or 'none'}",
        f"Depute-Token: {record.token}",
        *(f"Depute-Criterion: {name} {_encoded(text)}" for name, text in record.criteria.items() if text),
    ]
    if record.required:
        lines.append(f"Depute-Required: {_as_ranges(record.required)}")
    for name, share in record.shares.items():
        lines.append(
            " ".join([f"Depute-Proof: {name} {share.standing}", *(f"awaits={each}" for each in share.awaited)])
        )
        lines += [f"Depute-Test: {name} {_encoded(test)}" for test in share.tests]
    if record.setup:
        lines.append(f"Depute-Setup: {_encoded(record.setup)}")
    for command in record.commands:
        lines += [f"Depute-Check: {_encoded(command.check.run)}", f"Depute-Result: {' '.join(_fields(command))}"]
    return "\n".join(_folded(mask(line)) for line in lines)  # A secret that a fold had split would not be found.


def read(message: str) -> Iterator[Record | str]:
    """Each record in a commit message, or in its place a string that says what is wrong. A squash may hold several."""
    for block in _blocks(message):
        trailers = [(found[1], found[2] or "") if (found := _TRAILER.fullmatch(line)) else ("", line) for line in block]
        if not {key for key, _ in trailers} & {"Depute-Task", "Depute-Criteria", "Depute-Check"}:
            continue  # A merge of the base branch names only its work.
        try:
            record = _identified(trailers)
        except ValueError as error:
            yield str(error)
            continue
        try:
            yield _filled(record, trailers)
        except ValueError as error:
            yield replace(record, damage=str(error))


async def of_range(git: Git, base: str, tip: str) -> str:
    """The subject and the trailers of each task's commit, newest first, for the body of a squash of them."""
    options = ("--no-show-signature", "--encoding=UTF-8", "--date-order", "--format=%B")
    parts = []
    for message in await git.paths("log", *options, tip, f"^{base}", "--"):
        # A block's folded lines are copied as they are, so that the squash keeps within the same width.
        if blocks := re.findall(r"(?m)^Depute-Work: .*(?:\n.+)*", readable(message)):
            parts += [f"* {readable(message).splitlines()[0]}", *blocks]
    return "\n\n".join(parts)


def _folded(line: str) -> str:
    pieces = []
    while len(line.encode()) > WIDTH:
        fits = line.encode()[: WIDTH - 1].decode(errors="ignore")
        end = fits.rfind(" ", WIDTH // 2) + 1 or len(fits)
        pieces.append(f"{line[:end]}\\")
        line = f" {line[end:]}"
    return "\n".join([*pieces, line])


def _as_ranges(names: Sequence[str]) -> str:
    """`AC-1..AC-3, AC-5`, so that a large work's commits stay short."""
    runs: list[list[str]] = []
    for name in names:
        if runs and (runs[-1][-1], name) == (f"AC-{number_of(name) - 1}", f"AC-{number_of(name)}"):
            runs[-1][1:] = [name]
        else:
            runs.append([name])
    return ", ".join("..".join(run) for run in runs)


def _from_ranges(value: str) -> list[str]:
    names: list[str] = []
    for first, last in re.findall(r"(AC-[0-9]{1,6})(?:\.\.(AC-[0-9]{1,6}))?", value):
        names += [f"AC-{number}" for number in range(number_of(first), number_of(last) + 1)] if last else [first]
        if len(names) > MOST_CRITERIA:
            raise ValueError(f"Depute-Required names more than {MOST_CRITERIA:,} criteria")
    return names


def _shares(trailers: _Trailers) -> dict[str, Share]:
    """The share of each criterion. An unknown standing, as a later release may write, is read as unproven."""
    shares: dict[str, Share] = {}
    for key, value in trailers:
        name, _, rest = value.partition(" ")
        if key == "Depute-Proof":
            standing = _STANDINGS.get(rest.partition(" ")[0], "unproven")
            shares[name] = Share(standing, awaited=re.findall(r"\bawaits=(TASK-[0-9]{1,6})", rest))
        elif key == "Depute-Test" and name in shares:
            shares[name].tests.append(one_line(_decoded(key, rest)))
    return shares


def _encoded(text: str) -> str:
    """A trailer's value. It is a JSON string if it is unprintable, or has something that a forge would act on."""
    return quote_if_unprintable(text) if markup.safe_message(text) == text else _quoted(text)


def _quoted(text: str) -> str:
    return re.sub(r"[#@!/-](?=\w)", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text))


def _fields(command: Command) -> Iterator[str]:
    check, before = command.check, command.before
    yield f"from={'task' if command.own else 'project'} before={before.state} after={command.after}"
    if before.more_tests:
        yield f"more-tests={before.more_tests}"
    if check.timeout != Check(run=check.run).timeout:
        yield f"timeout={check.timeout:.10g}"
    if check.junit:
        yield f"junit={check.junit if re.fullmatch(r'[A-Za-z0-9_./*-]+', check.junit) else _quoted(check.junit)}"


def _blocks(message: str) -> Iterator[list[str]]:
    """The blocks of depute's trailers in a message. A model's line never starts one: those are written behind a ">"."""
    # `git merge --squash` indents the messages that it lists. Anywhere else, indented trailers are a quotation.
    if re.search(r"(?m)^commit [0-9a-f]{40,}\b.*\n(?:Merge: .*\n)?Author: ", message):
        message = re.sub(r"(?m)^ {4}", "", message)
    message = re.sub(r"\\\r?\n ", "", message)
    block: list[str] = []
    for line in [*(line.rstrip(" \t\r") for line in message.split("\n")), ""]:
        if block and (not line or line.startswith("Depute-Work:")):
            yield block
            block = []
        if (block or line.startswith("Depute-")) and not line.startswith("(cherry picked from commit "):
            block.append(line)


def _identified(trailers: _Trailers) -> Record:
    criteria = _one(trailers, "Depute-Criteria", r"none|AC-[0-9]{1,6}(, *AC-[0-9]{1,6})*")
    return Record(
        work=_one(trailers, "Depute-Work", r"WORK-[0-9]{1,9}"),
        token=_one(trailers, "Depute-Token", r"[0-9a-f]{0,32}"),
        revision=int(_one(trailers, "Depute-Revision", r"[0-9]{1,9}")),
        task=_one(trailers, "Depute-Task", r"TASK-[0-9]{1,6}"),
        criteria=dict.fromkeys(re.findall(r"AC-\d+", criteria), ""),
    )


def _one(trailers: _Trailers, key: str, pattern: str) -> str:
    value, *others = [value for name, value in trailers if name == key] or [""]
    if others:
        raise ValueError(f"{key} is there twice")
    if not re.fullmatch(pattern, value):
        raise ValueError(f'{key} can\'t be "{one_line(value, 40)}"' if value else f"{key} is missing")
    return value


def _filled(record: Record, trailers: _Trailers) -> Record:
    texts, commands, setup = dict(record.criteria), [], ""
    for key, value in trailers:
        if not key:
            raise ValueError(f'"{one_line(value, 40)}" is no trailer, so a command may have been cut in two')
        if key == "Depute-Criterion" and (name := value.partition(" ")[0]) in texts:
            texts[name] = one_line(_decoded(key, value.partition(" ")[2]))
        elif key == "Depute-Setup":
            setup = _decoded(key, value)
        elif key == "Depute-Check":
            commands.append(Command(Check(run=_decoded(key, value))))
        elif key == "Depute-Result" and commands:
            commands[-1] = _described(commands[-1].check.run, value)
    required = _from_ranges(" ".join(value for key, value in trailers if key == "Depute-Required"))
    return replace(record, criteria=texts, commands=commands, setup=setup, shares=_shares(trailers), required=required)


def _decoded(key: str, value: str) -> str:
    try:
        text: str = json.loads(value) if value.startswith('"') else value
        size = len(text.encode())
    except ValueError:
        raise ValueError(f"{key} is not a valid JSON string") from None
    if not text.strip() or "\0" in text or size > LONGEST_VALUE:
        raise ValueError(f"{key} is empty, too long, or holds a NUL")
    return text


def _described(run: str, value: str) -> Command:
    """Parse a `Depute-Result` value. Unknown fields, as a later release may write, are ignored."""
    try:
        if len(value) > 2000 or _FIELD.sub("", value):
            raise ValueError
        fields = {name: _decoded(name, text) for name, text in _FIELD.findall(value)}
        options: dict[str, object] = {"timeout": float(fields["timeout"])} if "timeout" in fields else {}
        check = Check.model_validate({"run": run, "junit": _report_pattern(fields.get("junit")), **options})
        before = Before(_STATES.get(fields.get("before", ""), "unknown"), max(int(fields.get("more-tests", 0)), 0))
    except ValueError:
        raise ValueError(f'Depute-Result can\'t be "{one_line(value, 80)}"') from None
    return Command(
        check, fields.get("from") != "project", before, _STATES.get(fields.get("after", "passed"), "unknown")
    )


def _report_pattern(pattern: str | None) -> str | None:
    """Check a report's glob. It is expanded outside the sandbox, so it must stay inside the worktree."""
    if pattern is None:
        return None
    if re.search(r"^[{}]*/|[{,]/|\.\.", pattern):
        raise ValueError
    try:
        glob.compile(pattern, flags=GLOB_FLAGS)
    except Exception as error:  # wcmatch does not export the one for a pattern that expands too far.
        raise ValueError from error
    return pattern
