"""What `depute prove` shows: to a person, to a program, and to GitHub Actions."""

from collections.abc import Iterator
from dataclasses import asdict

from depute.cli.terminal import dim, styled
from depute.journal.records import Json
from depute.pipeline.proof.commit_range import RangeProof
from depute.pipeline.proof.prover import may_be_tests
from depute.text import one_line, strip_controls

TAIL_LINES = 15


def lines(found: RangeProof) -> Iterator[str]:
    proof, whole = found.proof, found.proof.change
    for result in [each for each in found.checks if each.blocks_landing and may_be_tests(each)][:1]:
        yield from (
            dim(f"  | {line[:300]}") for line in strip_controls(result.output).strip("\n").splitlines()[-TAIL_LINES:]
        )
    for each in proof.missed:
        yield f"\n{styled(one_line(each.place), 'bold')}  missed: {each.description}"
        yield from (styled(f"  - {line}", "red") for line in each.removed)
        yield from (styled(f"  + {line}", "green") for line in each.added)
    yield ""
    if names := [*whole.tests, *whole.commands]:
        yield "These fail without the change:" if proof.kind == "behaviour" else "These hold the change:"
        yield from (f"  {one_line(name)}" for name in names)
    if proof.hollow:
        yield "These don't look at what the code does:"
        yield from (f"  {one_line(name)}" for name in proof.hollow)
    for result in found.checks:
        if result.red_before and not result.is_empty:
            yield f'The check "{result.name}" fails on the base too.'
    if proof.breaks or proof.untried:
        yield proof.tally
    span = f"{found.change.base[:8]}..{found.change.commit[:8]}"
    if not found.passes:
        yield styled(f"{span} is not proven: {one_line(whole.reason)}.", "bold", "red")
    else:
        yield styled(
            f"{span} is {'proven' if found.is_proven else 'yours to judge: no test could hold it'}.",
            "bold",
            "green",
        )


def as_json(found: RangeProof) -> Json:
    proof = found.proof
    return {
        "proven": found.is_proven,
        "state": proof.change.standing,
        "reason": proof.change.reason,
        "kind": proof.kind,
        "base": found.change.base,
        "commit": found.change.commit,
        "checks": [
            {"command": each.command, "with": each.state, "without": proof.controls.get(each.command, "unknown")}
            for each in found.checks
        ],
        "tests": proof.change.tests,
        "commands": proof.change.commands,
        "hollow": proof.hollow,
        "breaks": [asdict(each) for each in proof.breaks],
        "untried": proof.untried,
        "seconds": {"checks": found.check_seconds, "proof": proof.seconds},
    }


def annotations(found: RangeProof) -> Iterator[str]:
    """Workflow commands, which GitHub shows on the lines of a pull request."""
    for each in found.proof.missed:
        place = f"file={_property(each.path)},line={each.line},title={_property(f'No test notices {each.description}')}"
        yield f"::warning {place}::{_message(each.diff or each.description)}"
    if not found.passes:
        yield f"::error title=Not proven::{_message(found.proof.change.reason)}"


def _message(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")
