"""Giving a thread its prompt and its tools, including the tools that start more threads."""

from pathlib import Path

from depute.agents import rosters
from depute.errors import Paused, UsageError
from depute.masking import mask
from depute.runtime.flow import Flow
from depute.runtime.run import Run
from depute.runtime.startup import scripts
from depute.runtime.threads import handoffs
from depute.runtime.threads.agent_tools import AskDecision, Children, Delegate, SendMessage, UseSkill, describe_roster
from depute.runtime.threads.spawn import Spawner
from depute.runtime.threads.thread import Thread
from depute.tools import Tool, standard_tools
from depute.tools.functions import FunctionTool

_AT_THE_LIMIT = "You are at the deepest level of delegation, so you have no Agent tool. Do this work yourself."


def spawner(run: Run) -> Spawner:
    """What starts the run's threads, each with the prompt and tools that `equip` gives it."""
    return Spawner(run, equip)


async def equip(thread: Thread) -> tuple[str, list[Tool]]:
    """The thread's system prompt and tools, from its agent's file and its depth."""
    run, agent, config = thread.run, thread.agent, thread.run.config
    children = Children(spawner(run), thread)
    parts = [agent.prompt, *(config.skills[name].instructions() for name in agent.skills if name in config.skills)]
    skill_folders = [Path(skill.folder) for skill in config.skills.values()]
    thread.shell.show(skill_folders)
    tools = list(standard_tools(thread.shell, run.settings.limits, skill_folders).values())
    tools.append(AskDecision(run, thread.id, thread.spec.task))
    if skills := {name: skill for name, skill in config.skills.items() if skill.offered}:
        tools.append(UseSkill(children, skills))
    roster = rosters.roster_of(agent, config.agents)
    if roster and thread.spec.origin.depth >= run.settings.limits.depth:
        parts.append(_AT_THE_LIMIT)
        roster = {}
    if roster:
        tools += [Delegate(children, roster), SendMessage(children)]
    try:
        tools += await run.resources.servers.tools(agent.mcp_servers)
        functions = _python_tools(thread)
    except UsageError as error:
        raise Paused(str(error)) from None
    prompt = "\n\n".join(parts)
    if not thread.engine.capabilities.depute_tools:
        delegates = describe_roster(config.agents, roster) if agent.may_use(Delegate.name) else ""
        prompt += handoffs.instructions(delegates, thread.result_schema)
    return mask(prompt), [*(tool for tool in tools if agent.may_use(tool.name)), *functions]


def _python_tools(thread: Thread) -> list[Tool]:
    """The scripts that the agent's file names, and the functions that a script has passed to `flow.agent`."""
    if not (thread.agent.scripts or thread.spec.functions):
        return []
    flow = Flow(spawner(thread.run), thread.shell, thread.as_parent, thread.spec.task)
    load = thread.run.resources.script
    return [
        *(scripts.ScriptTool(load(path), flow, name=Path(path).stem) for path in thread.agent.scripts),
        *(
            scripts.ScriptTool(function, flow) if scripts.is_script(function) else FunctionTool(function)
            for function in thread.spec.functions
        ),
    ]
