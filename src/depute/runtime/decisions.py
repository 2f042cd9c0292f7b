"""ask_decision: how any agent puts a choice before a person."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from depute.journal.records import Question
from depute.runtime.run import Run
from depute.tools import TypedTool


class DecisionArguments(BaseModel):
    background: str = Field(min_length=1, description="The question, and what hangs on it")
    options: list[str] = Field(min_length=1, max_length=12)
    recommended: int = Field(ge=1, description="The number of an option, from 1")
    irreversible: bool = Field(default=False, description="True if a wrong choice can't be undone by a later commit")

    @model_validator(mode="after")
    def _recommends_an_option(self) -> Self:
        if self.recommended > len(self.options):
            raise ValueError(f"recommended must be from 1 to {len(self.options)}")
        return self


class AskDecision(TypedTool[DecisionArguments]):
    name = "ask_decision"
    description = "Ask the user to choose, when the choice matters and the brief and code don't settle it."
    arguments = DecisionArguments

    def __init__(self, run: Run, thread: str, task: str | None) -> None:
        super().__init__()
        self._run = run
        self._thread = thread
        self._task = task

    async def run(self, args: DecisionArguments) -> str:
        answer = await self._run.ask(
            Question(
                "decision", args.background, args.options, args.recommended, args.irreversible, self._thread, self._task
            )
        )
        chosen = answer.chosen if answer.approved else "None of these."
        return f"{chosen}\nThe user adds: {answer.note}" if answer.note else chosen
