"""The result of running a check, and the objection with which an attempt is sent back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from depute.pipeline.state.test_counts import Tally
from depute.text import clip, count, fenced, listed, one_line

SHOWN_OUTPUT = 8000
GIST_LINES = 6

State = Literal["passed", "failed", "empty", "unknown"]
"""How a command did on one tree. `empty` is a run of no tests."""


@dataclass(frozen=True)
class Before:
    """How a command that passes with a change did in the control run, which is the base plus the change's tests."""

    state: State = "unknown"
    more_tests: int = 0
    """How many more tests the command runs with the change than on the unchanged base."""

    @property
    def shows_change(self) -> bool:
        return self.state in ("failed", "empty")

    @property
    def proves_nothing(self) -> bool:
        return self.state == "passed"

    def describe(self) -> str:
        return {
            "passed": "passes without the change too",
            "failed": "fails without the change",
            "empty": "runs no test without the change",
            "unknown": "",
        }[self.state]


@dataclass(frozen=True)
class CheckResult:
    """The result of one command on one tree, and how that compares with the same command before the change."""

    name: str
    command: str
    tree: str
    ok: bool
    ending: str
    output: str
    seconds: float
    ran: bool = True
    """False when `setup` failed first."""
    tests: Tally | None = None
    own: bool = False
    """Whether this is a task's or the user's `verify` command, which must pass even if it failed before."""
    flaky: bool = False
    """Whether the command failed, and then passed on the same tree."""
    red_before: bool = False
    """Whether the command failed before this change too, and is no worse now. It then neither blocks nor proves."""
    new_failures: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """Tests that ran before this change, and no longer do."""
    before: Before = Before()
    unsure: str = ""
    """For a command that failed before this change too, why a new failure could be hidden. Empty if none could."""
    rewritten: list[str] = field(default_factory=list)
    """Tracked files that the command changed. Its result then does not hold for the files as they were committed."""
    made_flaky: bool = False
    """Whether the command fails on some runs with this change, and on none without it."""
    exit_code: int | None = None
    """The command's status, or else that of its first step that failed."""
    timed_out: bool = False
    missing_report: str = ""
    """The path of the JUnit report that the command should have written and did not."""
    failed_steps: list[str] = field(default_factory=list)
    """For a failed command of several steps, the steps that failed."""
    unrun: list[str] = field(default_factory=list)
    """The steps that a failed command did not get to."""
    diagnostics: dict[str, int] = field(default_factory=dict)
    """For a failed command with no failed test, such as a linter, each complaint and how often it occurs."""
    partial: str = ""
    """A clause that says why a red command's output or report may not hold all of its failures."""

    @property
    def is_empty(self) -> bool:
        return self.tests is not None and not self.tests.ran

    @property
    def is_green(self) -> bool:
        return self.ok and not self.is_empty and not self.rewritten

    @property
    def state(self) -> State:
        """How the command itself ended, whatever files it rewrote."""
        return "empty" if self.is_empty else "passed" if self.ok else "failed"

    @property
    def fails_anew(self) -> bool:
        return not (self.ok or self.red_before)

    @property
    def blocks_landing(self) -> bool:
        return not self.is_green if self.own else self.fails_anew or bool(self.rewritten)

    @property
    def outcome(self) -> str:
        clauses = [self._verdict]
        if self.missing_report:
            clauses.append(f"wrote no report at {self.missing_report}")
        if self.rewritten:
            clauses.append(
                f"rewrote {listed(self.rewritten)}, so its result does not hold for the files as they were. Run it and "
                "keep what it writes, or leave a file that it always rewrites out of the change"
            )
        return ", and ".join(clauses)

    @property
    def _verdict(self) -> str:
        if self.is_empty and not self.fails_anew and not self.unsure:
            return "ran no test"
        if self.ok:
            return "passed on a second run, so it is flaky" if self.flaky else "passed"
        failed = f"failed ({self.ending})"
        if self.new_failures:
            failed += f", newly in {listed(self.new_failures)}"
        if self.made_flaky:
            return (
                f"{failed}. It fails on some runs with this change and on none without it, so the change made it flaky"
            )
        if self.red_before and self.unsure:
            return f"{failed}. It failed before this change too, but a new failure could be hidden: {self.unsure}"
        return f"{failed}, as it did before this change" if self.red_before else failed

    def after(self, base: "CheckResult | None") -> Self:
        """A copy that records how the same command did on the base."""
        if base is None or not base.ran:
            return self
        more = self.tests.ran - base.tests.ran if base.state == "passed" and self.tests and base.tests else 0
        return replace(self, before=Before(base.state, max(more, 0)))

    def line(self) -> str:
        """A passing result in one line, without its output."""
        facts = [
            count(self.tests.ran, "test") if self.tests else "",
            self.before.describe() and f"it {self.before.describe()}",
        ]
        details = f" ({'; '.join(filter(None, facts))})" if any(facts) else ""
        return f"Passed{details}: `{one_line(self.command, 500)}`"

    def report(self) -> str:
        shown = clip(self.output, SHOWN_OUTPUT // 8 if self.ok else SHOWN_OUTPUT)
        before = f" (it {self.before.describe()})" if self.is_green and self.before.describe() else ""
        return f"{self.outcome[0].upper()}{self.outcome[1:]}{before}:\n" + fenced(f"$ {self.command}\n{shown}")


def beside_control(results: Sequence[CheckResult], controls: Mapping[str, State]) -> list[CheckResult]:
    """The results, each with its command's state in the control run."""
    return [
        replace(each, before=replace(each.before, state=controls[each.command])) if each.command in controls else each
        for each in results
    ]


def carried_over(results: Sequence[CheckResult], earlier: Sequence[CheckResult]) -> list[CheckResult]:
    """The results of a rerun on top of other tasks' work, each keeping the `before` found for the change alone."""
    known = {result.command: result.before for result in earlier if result.before.state != "unknown"}
    return [replace(result, before=known.get(result.command, result.before)) for result in results]


def is_evidence(results: Sequence[CheckResult]) -> bool:
    """Whether some check really passed. If a suite ran no test, a passing linter is not enough."""
    green = [result for result in results if result.is_green]
    if any(result.is_empty for result in results):
        return any(result.own or result.tests for result in green)
    return bool(green)


@dataclass(frozen=True)
class Objection:
    """Why an attempt did not land."""

    kind: Literal[
        "silent",
        "builder",
        "checks",
        "weakened",
        "unproven",
        "verifier",
        "hook",
        "conflict",
        "stale",
        "replan",
        "unjudged",
    ]
    summary: str
    detail: str = ""

    @property
    def is_the_engines(self) -> bool:
        """Whether an agent gave no result, so that nothing was judged."""
        return self.kind in ("silent", "unjudged")

    @property
    def gist(self) -> str:
        """The few lines of the detail that say most: the end of a command's output, or the start of a model's words."""
        lines = [one_line(line, 160) for line in self.detail.splitlines() if line.strip(" `-=_")]
        return "\n".join(lines[-GIST_LINES:] if self.detail.endswith("```") else lines[:GIST_LINES])


def objection_in(results: Sequence[CheckResult]) -> Objection | None:
    for result in results:
        if result.blocks_landing:
            return Objection("checks", f'the check "{result.name}" {result.outcome}', result.report())
    return None
