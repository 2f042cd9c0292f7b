"""A gate as a form for the person, and their reply as an answer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from depute.journal.records import Answer, Gate, Json
from depute.mcp_server.elicitation import Person
from depute.pipeline.documents.paths import REQUIREMENT
from depute.runtime import gates
from depute.steering import dispatch
from depute.steering.gate_view import GateView
from depute.steering.run_ref import RunRef
from depute.text import one_line, strip_controls

_APPROVE, _REJECT, _OWN_WORDS = "Approve", "Reject", "In my own words"


@dataclass(frozen=True)
class Form:
    """A gate as it is shown to the person."""

    gate: Gate
    text: str
    """The gate's whole text. It is never cut, because a plan's last line may be a command that approval lets run."""
    stamp: str
    """The stamp of the requirement's edit that the text shows."""

    @classmethod
    def of(cls, target: RunRef, gate: Gate) -> Self:
        question, view, edit = gate.question, GateView(gate), dispatch.edit_at(target, gate)
        # Some clients show only the first lines, so the first says where to read all of it.
        lines = [
            f"{target.id} {view.heading} (also in: depute status {target.id})",
            *_edit(edit),
            question.summary,
        ]
        lines += [question.detail, *view.options(mark_first=True)]
        if document := view.document:
            lines.append(f"The document: {Path(target.status.run.summary.documents or '', document)}")
        return cls(gate, strip_controls("\n".join(filter(None, lines))), dispatch.stamp(edit))

    async def put_to(self, person: Person) -> Answer | None:
        return await (self._choice(person) if self.gate.question.kind == "decision" else self._verdict(person))

    async def _verdict(self, person: Person) -> Answer | None:
        verdict = await person.ask(self.text, "Answer", [_APPROVE, _REJECT])
        if verdict == _APPROVE:
            return gates.approval(self.gate)
        note = verdict and await self._words(person, "Why do you reject it, or what should change?")
        return gates.rejection(note) if note else None

    async def _choice(self, person: Person) -> Answer | None:
        question = self.gate.question
        labels = GateView(self.gate).options(mark_first=True)
        numbers = {one_line(label, 80): number for number, label in enumerate(labels, 1)}
        takes_note = question.takes_note
        hinted = {f"{n}, with a hint": n for n, option in enumerate(question.options, 1) if option in takes_note}
        chosen = await person.ask(self.text, "Answer", [*numbers, *hinted, _OWN_WORDS])
        if chosen in numbers:
            return gates.choice(self.gate, str(numbers[chosen]))
        words = chosen and await self._words(person, "What is your hint?" if chosen in hinted else "What do you say?")
        if not words:
            return None
        if chosen in hinted:
            return gates.choice(self.gate, str(hinted[chosen]), words)
        return gates.choice(self.gate, words, literal=True)

    async def _words(self, person: Person, question: str) -> str | None:
        return await person.ask(f"{question}\n{self.text}", "Your words")


def _edit(edit: Json | None) -> list[str]:
    """The edited requirement, which is shown because an answer adopts it and the client's model may have made it."""
    if not edit:
        return []
    return [
        f"{REQUIREMENT} has been edited, and your answer takes it as it now stands:",
        edit["title"],
        edit["summary"],
        *(f"{criterion['id']}: {criterion['text']}" for criterion in edit["criteria"]),
        *(f"Not a goal: {non_goal}" for non_goal in edit["non_goals"]),
        "Before that edit, the gate said:",
    ]
