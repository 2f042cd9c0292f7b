"""The output of `depute verify`. Its text comes from commits, so it is escaped before it reaches the terminal."""

import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from depute.cli.terminal import Style, dim, styled
from depute.config import FILE_NAME, Settings
from depute.pipeline.evidence.read import Claim, Evidence, Standing
from depute.pipeline.evidence.trailers import Command
from depute.pipeline.state.check_result import CheckResult, State
from depute.text import count, listed, one_line, quote_if_unprintable, strip_controls
from depute.workspace.sandbox import sandbox_choice

TAIL_LINES = 15

_STANDINGS: dict[Standing, Style] = {
    "holds": "green",
    "judged": "cyan",
    "fails": "red",
    "unproven": "yellow",
    "not run": "dim",
}
_WORDS: dict[State, str] = {"passed": "passed", "failed": "failed", "empty": "no test", "unknown": "?"}


def commands(evidence: Evidence, settings: Settings) -> str:
    """Every command that would run, uncut. Raises `UsageError` if the settings demand a sandbox and there is none."""
    workspace, span = settings.workspace, evidence.span
    lines = [
        f"The commits in {span.name} record {count(len(evidence.checks), 'command')}, to run on {span.commit[:8]}:"
    ]
    lines += [f"  {dim('setup')} {quote_if_unprintable(workspace.setup)}"] if workspace.setup else []
    for check in evidence.checks:
        report = dim(f"  (report: {quote_if_unprintable(check.junit)})") if check.junit else ""
        lines.append(f"  {dim('$')} {quote_if_unprintable(check.run)}{report}")
    if not sandbox_choice.find(settings):
        warning = f"There is no sandbox, so they can do all that you can: {sandbox_choice.why_none(settings)}."
        return "\n".join([*lines, styled(strip_controls(warning), "yellow"), ""])
    lines.append(
        f"They run in a scratch worktree, in the sandbox, with the network {'on' if workspace.network else 'off'}."
    )
    if opened := [*workspace.writable, *workspace.readable, *workspace.copied]:
        lines.append(f"{FILE_NAME} also gives them {', '.join(map(quote_if_unprintable, opened))}.")
    return "\n".join([*lines, ""])


def progress(result: CheckResult) -> str:
    name = one_line(quote_if_unprintable(result.command), 60) if result.ran else "setup"
    seconds = f"{result.seconds:.1f} s" if result.ran else ""
    return dim(f"  {_WORDS[result.state]:8}{seconds:>8}  {name}")


def table(evidence: Evidence) -> str:
    lines = []
    for work, claims in groupby(evidence.claims, evidence.label):
        lines += [styled(f"{work}, on {evidence.span.commit[:8]}", "bold")]
        lines += [dim(f"  {'Task':9}{'Commit':10}{'Before':9}{'After':8}{'Now':9}Command")]
        lines += [line for claim in claims for line in _criterion(evidence, claim)] + [""]
    lines += _failures(evidence)
    lines += [styled(problem, "yellow") for problem in evidence.problems]
    return "\n".join([*lines, _totals(evidence)])


def _criterion(evidence: Evidence, claim: Claim) -> Iterator[str]:
    standing = evidence.standing(claim)
    is_old = (
        standing == "holds" and not claim.shares and all(command.before.proves_nothing for command in claim.commands)
    )
    verdict = f"{standing}, but nothing newly shows it" if is_old else standing
    heading = f"{claim.id} {verdict}"
    line = f"{heading}: {claim.text}" if claim.text else heading
    if sys.stdout.isatty():
        line = textwrap.fill(line, max(shutil.get_terminal_size().columns, 60), subsequent_indent=" " * 5)
    yield styled(heading, "bold", "yellow" if is_old else _STANDINGS[standing]) + line.removeprefix(heading)
    if claim.lack:
        yield styled(f"  {claim.lack}", "red")
    elif claim.tests:
        yield dim(f"  Proven by {listed(claim.tests)}")
    for source in claim.sources:
        absence = "Its commands can't be read." if source.record.damage else "It has no command."
        rows = [_row(each, evidence.results[each.check.run]) for each in source.record.commands] or [dim(absence)]
        lead = f"  {source.record.task:8} {source.commit[:8]}  "
        yield from (f"{' ' * len(lead) if index else lead}{row}" for index, row in enumerate(rows))


def _row(command: Command, now: CheckResult) -> str:
    before = command.before
    notes = [] if command.own else ["project check"]
    if before.more_tests:
        notes.append(count(before.more_tests, "more test"))
    state = styled(f"{_WORDS[now.state] if now.ran else 'not run':9}", "green" if now.is_green else "red")
    remark = dim(f"  ({', '.join(notes)})") if notes else ""
    return f"{_WORDS[before.state]:9}{_WORDS[command.after]:8}{state}{_shortened(command.check.run)}{remark}"


def _failures(evidence: Evidence) -> Iterator[str]:
    red = (result for claim in evidence.claims for result in evidence.red(claim))
    for name, result in {_shortened(each.command) if each.ran else "": each for each in red}.items():
        title = f"`{name}` {result.outcome}" if result.ran else f"No command could run ({result.ending})"
        tail = strip_controls(result.output).strip("\n").splitlines()[-TAIL_LINES:]
        yield styled(title + (":" if tail else ", with no output."), "red")
        yield from (f"  {line[:300]}" for line in tail)
        yield ""


def _shortened(command: str) -> str:
    shown = quote_if_unprintable(command)
    return shown if len(shown) <= 200 else f"{shown[:199]}…"


def _totals(evidence: Evidence) -> str:
    totals = Counter(map(evidence.standing, evidence.claims))
    held, failed, unproven = totals["holds"], totals["fails"], totals["unproven"]
    parts = [
        f"{held:,} of {len(evidence.claims):,} {'criterion holds' if len(evidence.claims) == 1 else 'criteria hold'}"
    ]
    parts += [f"{totals['judged']:,} judged"] if totals["judged"] else []
    parts += [f"{failed:,} {'fails' if failed == 1 else 'fail'}"] if failed else []
    parts += [f"{unproven:,} {'is' if unproven == 1 else 'are'} unproven"] if unproven else []
    return styled(", ".join(parts) + ".", "bold", "red" if failed else "yellow" if unproven else "green")
