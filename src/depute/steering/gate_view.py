"""A gate as a person sees it, shared by the terminal and the MCP server."""

from dataclasses import dataclass

from depute.journal.records import Gate
from depute.text import one_line

_DOCUMENTS = {"requirement": "Requirement.md", "plan": "PLAN.md"}


@dataclass(frozen=True)
class GateView:
    """The heading, the numbered options and the document of one gate, as plain text."""

    gate: Gate

    @property
    def heading(self) -> str:
        question = self.gate.question
        heading = f"{self.gate.id} {question.kind}"
        if asker := " ".join(filter(None, [question.task, question.thread])):
            heading += f" from {asker}"
        return f"{heading}, irreversible" if question.irreversible else heading

    def options(self, *, mark_first: bool = False) -> list[str]:
        """The numbered options. `mark_first` puts "(recommended)" in front, for a form that cuts long lines."""
        marked = "{}. (recommended) {}" if mark_first else "{}. {} (recommended)"
        return [
            (marked if number == self.gate.question.recommended else "{}. {}").format(number, one_line(option))
            for number, option in enumerate(self.gate.question.options, 1)
        ]

    @property
    def document(self) -> str | None:
        """The name of the work's document that has the whole of what the gate asks about, if there is one."""
        return _DOCUMENTS.get(self.gate.question.kind)
