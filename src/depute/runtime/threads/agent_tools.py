"""The tools with which a thread delegates to other agents, or asks the user. A child returns only a short summary."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, Field, model_validator

from depute.agents.definition import Agent, Skill
from depute.errors import ThreadFailed
from depute.journal.records import Question
from depute.journal.scope import Scope
from depute.runtime.steps import Steps
from depute.runtime.threads.spawn import Spawner
from depute.runtime.threads.spec import ThreadSpec
from depute.runtime.threads.thread import Thread
from depute.text import clip, one_line, suggestion
from depute.tools import ToolError, TypedTool

LONGEST_SUMMARY = 8000
LONGEST_DESCRIPTION = 400

_CLAUDE_CODES_AGENTS = ("general-purpose", "Explore", "Plan")


@dataclass(frozen=True)
class Children:
    """Starts and continues the child threads of one thread, on behalf of its tools."""

    spawner: Spawner
    parent: Thread

    async def start(self, entry: str, prompt: str, label: str, skill: str | None = None) -> str:
        parent = self.parent
        spec = ThreadSpec(entry, parent.shell, label, parent.spec.task, origin=parent.as_parent, skill=skill)
        return await self.send(Scope.current(), spec, prompt)

    async def send(self, scope: Scope, spec: ThreadSpec, text: str) -> str:
        """Send a child a message, and return its answer as a tool's output."""
        try:
            said = await self.spawner.send(scope, spec, Scope.current().key, text, self.parent.id)
        except ThreadFailed as failure:
            raise ToolError(str(failure)) from None
        footer = f"thread {said.thread}; {said.saved}" if said.saved else f"thread {said.thread}"
        return f"{clip(str(said.answer), LONGEST_SUMMARY)}\n\n[{footer}]"


class AgentArguments(BaseModel):
    subagent_type: str
    prompt: str = Field(min_length=1, description="The whole job: the agent sees nothing else")
    description: str = Field(default="", description="The job in a few words")


class Delegate(TypedTool[AgentArguments]):
    """The `Agent` tool: starts a child thread."""

    name = "Agent"
    arguments = AgentArguments
    delegates = True

    def __init__(self, children: Children, roster: Mapping[str, str]) -> None:
        super().__init__()
        self._thread = children.parent
        self._children = children
        self._roster = roster
        self.description = (
            "Give a job to another agent, who works in its own context and returns a summary. "
            "Calls made in one turn run at the same time. subagent_type is one of:\n"
        ) + describe_roster(children.parent.run.config.agents, roster)

    async def run(self, args: AgentArguments) -> str:
        name = self._thread.agent.name if args.subagent_type == "self" else args.subagent_type
        if name not in self._roster:
            raise ToolError(f'"{name}" is not on your roster. {suggestion(name, self._roster)}')
        return await self._children.start(self._roster[name], args.prompt, one_line(args.description, 80))


class MessageArguments(BaseModel):
    to: str = Field(description="A thread id such as T-3")
    message: str = Field(min_length=1)


class SendMessage(TypedTool[MessageArguments]):
    """The tool that continues a child thread."""

    name = "SendMessage"
    description = "Say more to a thread that you started. It carries on with all that it knew, and returns a summary."
    arguments = MessageArguments
    delegates = True

    def __init__(self, children: Children) -> None:
        super().__init__()
        self._thread = children.parent
        self._children = children

    async def run(self, args: MessageArguments) -> str:
        thread, run = self._thread, self._thread.run
        children = [child for child in run.journal.threads(run.id) if child.parent == thread.id]
        meant = [child for child in children if args.to.strip() in (child.id, child.agent, child.label)]
        if len(meant) != 1:
            listed = ", ".join(f"{child.id} ({child.agent})" for child in (meant or children)[-20:]) or "none"
            raise ToolError(f'"{args.to}" does not name one thread that you started. Give one of these ids: {listed}.')
        spec = self._children.spawner.spec_of(meant[0], thread.shell)
        return await self._children.send(Scope(meant[0].key), spec, args.message)


class SkillArguments(BaseModel):
    skill: str
    args: str = Field(default="", description="What it should be applied to")


class UseSkill(TypedTool[SkillArguments]):
    """The `Skill` tool: returns a skill's instructions, or runs a forked skill in a child thread."""

    name = "Skill"
    arguments = SkillArguments
    delegates = True

    def __init__(self, children: Children, skills: Mapping[str, Skill]) -> None:
        super().__init__()
        self._thread = children.parent
        self._children = children
        self._skills = skills
        choices = {name: skill.description for name, skill in skills.items()}
        self.description = f"Use a skill: the project's own way to do a kind of job. skill is one of:\n{_menu(choices)}"

    async def run(self, args: SkillArguments) -> str:
        thread, skill = self._thread, self._skills.get(args.skill.removeprefix("/"))
        if skill is None:
            raise ToolError(f'There is no skill "{args.skill}". {suggestion(args.skill, self._skills)}')
        if not skill.fork:
            return skill.instructions(args.args)
        if skill.name in thread.as_parent.forks:
            raise ToolError(f'You are already carrying out the skill "{skill.name}". Follow its instructions.')
        entry = self._agent_for(skill)
        return await self._children.start(entry, skill.instructions(args.args), f"skill {skill.name}", skill.name)

    def _agent_for(self, skill: Skill) -> str:
        """The agent that runs a forked skill: the one that it names, or else the caller. A fork never gains rights."""
        thread, agents = self._thread, self._thread.run.config.agents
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


def describe_roster(agents: Mapping[str, Agent], roster: Mapping[str, str]) -> str:
    """One line for each agent that a thread may delegate to."""
    return _menu({name: agents[entry].description for name, entry in roster.items()})


def _menu(choices: Mapping[str, str]) -> str:
    return "\n".join(f"- {name}: {one_line(about, LONGEST_DESCRIPTION)}" for name, about in choices.items())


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
    """The tool with which an agent opens a gate."""

    name = "ask_decision"
    description = "Ask the user to choose, when the choice matters and the brief and code don't settle it."
    arguments = DecisionArguments

    def __init__(self, run: Steps, thread: str, task: str | None) -> None:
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
