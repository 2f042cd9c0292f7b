"""A gate as a form for the person, and their reply as an answer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from depute.errors import UsageError
from depute.journal.records import Answer, Gate, Json
from depute.pipeline import works
from depute.pipeline.documents import REQUIREMENT
from depute.runtime import gates
from depute.steering.target import Target
from depute.text import clip, inert, one_line

_APPROVE, _REJECT, _OWN_WORDS = "Approve", "Reject", "In my own words, below"


@dataclass(frozen=True)
class Form:
    gate: Gate
    text: str
    """Never cut short, because a plan's last line may be a command that approval lets run."""

    @classmethod
    def of(cls, target: Target, gate: Gate) -> Self:
        question = gate.question
        # Some clients show only the first lines.
        lines = [
            f"{heading(target.id, gate)} (also in: depute status {target.id})",
            *_edit(target, gate),
            question.summary,
        ]
        lines += [clip(question.subject.get("detail", ""), 1500), *numbered(gate)]
        if document := {"requirement": REQUIREMENT, "plan": "PLAN.md"}.get(question.kind):
            lines.append(f"The document: {Path(target.journal.run(target.id).summary.get('documents', ''), document)}")
        return cls(gate, inert("\n".join(filter(None, lines))))

    @property
    def schema(self) -> Json:
        """The answer is required and has no default, so a client that accepts forms by itself gives none."""
        hint = "Your own answer, or a hint to go with an option" if self._is_decision else "To reject, say why"
        fields = {
            "answer": {"type": "string", "title": "Answer", "enum": self._choices},
            "note": {"type": "string", "title": "Note", "description": hint},
        }
        return {"type": "object", "properties": fields, "required": ["answer"]}

    def read(self, reply: Json) -> Answer:
        chosen, note = reply.get("answer"), str(reply.get("note") or "").strip()
        if chosen not in self._choices:
            raise UsageError("Choose one of the answers.")
        if not self._is_decision:
            return gates.approval(self.gate, note) if chosen == _APPROVE else gates.rejection(note)
        if chosen == _OWN_WORDS:
            return gates.choice(self.gate, note)
        return gates.choice(self.gate, str(self._choices.index(chosen) + 1), note)

    @property
    def _is_decision(self) -> bool:
        return self.gate.question.kind == "decision"

    @property
    def _choices(self) -> list[str]:
        if self._is_decision:
            return [*(one_line(option, 100) for option in numbered(self.gate)), _OWN_WORDS]
        return [_APPROVE, _REJECT]


def heading(run: str, gate: Gate) -> str:
    question = gate.question
    facts = [
        f"{run} {gate.id}: {question.kind}",
        question.task,
        question.thread,
        "irreversible" * question.irreversible,
    ]
    return ", ".join(filter(None, facts))


def numbered(gate: Gate) -> list[str]:
    recommended = gate.question.recommended
    return [
        f"{number}. {'(recommended) ' * (number == recommended)}{one_line(option)}"
        for number, option in enumerate(gate.question.options, 1)
    ]


def _edit(target: Target, gate: Gate) -> list[str]:
    """An answer takes an edit of the requirement along, and the client's model may be who made it."""
    if not target.is_work:
        return []
    edit = works.with_edit(target.journal, target.id, target.location, gate, Answer()).edit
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
