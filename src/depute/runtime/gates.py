"""Answering gates, from any process. A gate is a question at which a run waits for a person."""

from depute.errors import UsageError
from depute.journal.changes import changing
from depute.journal.records import Answer, Gate, normalize_id
from depute.journal.store import Journal


def pick(journal: Journal, run: str, wanted: str | None) -> Gate:
    """The open gate that `wanted` names, or else the run's only open gate."""
    gates = journal.gates(run, "open")
    names = ", ".join(gate.id for gate in gates)
    if not gates:
        raise UsageError(f"{run} has no open gate. `depute status {run}` says what it needs.")
    if wanted is None and len(gates) > 1:
        raise UsageError(f"{run} has several open gates: {names}. Name one with --gate.")
    for gate in gates:
        if wanted is None or is_named(gate, wanted):
            return gate
    raise UsageError(f'{run} has no open gate "{wanted}". Open: {names}.')


def is_named(gate: Gate, typed: str) -> bool:
    """Whether a person's words are the id of this gate, or of its decision."""
    return normalize_id(typed, "G") in (gate.id, gate.decision)


def approval(gate: Gate, note: str = "") -> Answer:
    """The answer that approves a gate. For a decision, that is its recommended option."""
    question = gate.question
    if question.kind != "decision":
        return Answer(note=note)
    if question.approval:
        return Answer(chosen=question.approval, note=note)
    if question.recommended is None:
        raise UsageError(f"{gate.id} is a question with no recommended option. Use `depute answer`.")
    return Answer(chosen=question.options[question.recommended - 1], note=note)


def rejection(note: str) -> Answer:
    if not note.strip():
        raise UsageError("The note is empty. Say what should change.")
    return Answer(approved=False, note=note.strip())


def choice(gate: Gate, text: str, note: str = "", *, literal: bool = False) -> Answer:
    """The answer that `text` gives: an option's number, or free text. With `literal`, a number is free text too."""
    options, text = gate.question.options, text.strip()
    if gate.question.kind != "decision":
        raise UsageError(f"{gate.id} is a {gate.question.kind} gate. Use `depute approve` or `depute reject`.")
    if not text:
        raise UsageError("The answer is empty. Give an option's number, or your own words.")
    if literal or not (text.isdecimal() and options):
        return Answer(chosen=_option_named(text, options) or text, note=note)
    if 1 <= int(text) <= len(options):
        return Answer(chosen=options[int(text) - 1], note=note)
    if text in options:
        return Answer(chosen=text, note=note)
    raise UsageError(f"{gate.decision} has options 1 to {len(options)}, and no {text}. To answer freely, use words.")


def _option_named(text: str, options: list[str]) -> str | None:
    """The option that `text` spells loosely. Scripts compare answers exactly, so "Yes." and "y" must give "yes"."""
    said = text.casefold().rstrip(".!")
    names = (said, {"y": "yes", "n": "no"}.get(said))
    meant = [option for option in options if option.casefold().rstrip(".!") in names]
    return meant[0] if len(meant) == 1 else None


def record(journal: Journal, run: str, gate: Gate, answer: Answer) -> None:
    with changing(journal, run) as change:
        if not change.answer_gate(gate.id, answer):
            raise UsageError(f"{gate.id} has just been answered elsewhere, and the first answer stands.")
