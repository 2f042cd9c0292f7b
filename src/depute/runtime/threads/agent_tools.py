"""The tools with which a thread hands work to others. Only a bounded summary comes back, and only to the spawner."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field, model_validator

from depute.agents.definition import Skill
from depute.errors import ThreadFailed
from depute.journal.records import Question
from depute.journal.scope import Scope
from depute.runtime.run import Run
from depute.runtime.threads import spawn
from depute.runtime.threads.spec import ThreadSpec
from depute.text import clip, one_line, suggestion
from depute.tools import ToolError, TypedTool

if TYPE_CHECKING:
    from depute.runtime.threads.thread import Thread

LONGEST_SUMMARY = 8000
LONGEST_DESCRIPTION = 400

_CLAUDE_CODES_AGENTS = ("general-purpose", "Explore", "Plan")


class AgentArguments(BaseModel):
    subagent_type: str
    prompt: str = Field(min_length=1, description="The whole job: the agent sees nothing else")
    description: str = Field(default="", description="The job in a few words")


class Delegate(TypedTool[AgentArguments]):
    name = "Agent"
    arguments = AgentArguments
    delegates = True

    def __init__(self, thread: "Thread", roster: Mapping[str, str]) -> None:
        super().__init__()
        self._thread = thread
        self._roster = roster
        agents = thread.run.staff.setup.agents
        self.description = _menu(
            "Give a job to another agent, who works in its own context and returns a summary. "
            "Calls made in one turn run at the same time. subagent_type is one of:",
            {name: agents[entry].description for name, entry in roster.items()},
        )

    async def run(self, args: AgentArguments) -> str:
        name = self._thread.agent.name if args.subagent_type == "self" else args.subagent_type
        if name not in self._roster:
            raise ToolError(f'"{name}" is not on your roster. {suggestion(name, self._roster)}')
        return await _spawn(self._thread, self._roster[name], args.prompt, one_line(args.description, 80))


class MessageArguments(BaseModel):
    to: str = Field(description="A thread id such as T-3")
    message: str = Field(min_length=1)


class SendMessage(TypedTool[MessageArguments]):
    name = "SendMessage"
    description = "Say more to a thread that you started. It carries on with all that it knew, and returns a summary."
    arguments = MessageArguments
    delegates = True

    def __init__(self, thread: "Thread") -> None:
        super().__init__()
        self._thread = thread

    async def run(self, args: MessageArguments) -> str:
        thread, run = self._thread, self._thread.run
        children = [child for child in run.journal.threads(run.id) if child.parent == thread.id]
        meant = [child for child in children if args.to.strip() in (child.id, child.agent, child.label)]
        if len(meant) != 1:
            listed = ", ".join(f"{child.id} ({child.agent})" for child in (meant or children)[-20:]) or "none"
            raise ToolError(f'"{args.to}" does not name one thread that you started. Give one of these ids: {listed}.')
        spec = spawn.spec_of(run, meant[0], thread.shell)
        return await _summary(thread, Scope(meant[0].key), spec, args.message)


class SkillArguments(BaseModel):
    skill: str
    args: str = Field(default="", description="What it should be applied to")


class UseSkill(TypedTool[SkillArguments]):
    name = "Skill"
    arguments = SkillArguments
    delegates = True

    def __init__(self, thread: "Thread", skills: Mapping[str, Skill]) -> None:
        super().__init__()
        self._thread = thread
        self._skills = skills
        choices = {name: skill.description for name, skill in skills.items()}
        self.description = _menu("Use a skill: the project's own way to do a kind of job. skill is one of:", choices)

    async def run(self, args: SkillArguments) -> str:
        thread, skill = self._thread, self._skills.get(args.skill.removeprefix("/"))
        if skill is None:
            raise ToolError(f'There is no skill "{args.skill}". {suggestion(args.skill, self._skills)}')
        if not skill.fork:
            return skill.instructions(args.args)
        if skill.name in thread.as_parent.forks:
            raise ToolError(f'You are already carrying out the skill "{skill.name}". Follow its instructions.')
        entry = self._agent_for(skill)
        return await _spawn(thread, entry, skill.instructions(args.args), f"skill {skill.name}", skill.name)

    def _agent_for(self, skill: Skill) -> str:
        """The agent that a fork names, or else its caller's, but never with more than either was meant to have."""
        thread, agents = self._thread, self._thread.run.staff.setup.agents
        if skill.agent in thread.agent.barred:
            raise ToolError(f'The skill "{skill.name}" runs as {skill.agent}, to whom you may not delegate.')
        if thread.agent.denied != agents[thread.spec.agent].denied:
            raise ToolError(
                f'You may only read, so you can\'t start the skill "{skill.name}". Leave it to your caller.'
            )
        if skill.agent and skill.agent in agents:
            return skill.agent
        if skill.agent and skill.agent not in _CLAUDE_CODES_AGENTS:
            hint = suggestion(skill.agent, agents)
            raise ToolError(f'The skill "{skill.name}" runs as "{skill.agent}", and this run has no such agent. {hint}')
        return thread.spec.agent


async def _spawn(parent: "Thread", entry: str, prompt: str, label: str, skill: str | None = None) -> str:
    spec = ThreadSpec(entry, parent.shell, label, parent.spec.task, origin=parent.as_parent, skill=skill)
    return await _summary(parent, Scope.current(), spec, prompt)


async def _summary(parent: "Thread", scope: Scope, spec: ThreadSpec, text: str) -> str:
    try:
        said = await spawn.converse(parent.run, scope, spec, Scope.current().key, text, parent.id)
    except ThreadFailed as failure:
        raise ToolError(str(failure)) from None
    return f"{clip(str(said.answer), LONGEST_SUMMARY)}\n\n[thread {said.thread}{said.saved and f'; {said.saved}'}]"


def _menu(heading: str, choices: Mapping[str, str]) -> str:
    return "\n".join(
        [heading, *(f"- {name}: {one_line(about, LONGEST_DESCRIPTION)}" for name, about in choices.items())]
    )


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
