"""What a thread works with: its prompt and its tools, given its agent and its depth."""

from pathlib import Path
from typing import TYPE_CHECKING

from depute.agents import rosters
from depute.agents.definition import Agent
from depute.agents.grants import CHANGING
from depute.errors import Paused, UsageError
from depute.masking import mask
from depute.runtime.flow import Flow
from depute.runtime.startup import scripts
from depute.runtime.startup.pinned import RunConfig
from depute.runtime.threads.agent_tools import AskDecision, Delegate, SendMessage, UseSkill
from depute.runtime.threads.spec import ThreadSpec
from depute.tools import Tool, standard_tools
from depute.tools.functions import FunctionTool

if TYPE_CHECKING:
    from depute.runtime.threads.thread import Thread

_AT_THE_LIMIT = "You are at the deepest level of delegation, so you have no Agent tool. Do this work yourself."
_FORKED = "Carry out the skill that you are given. Your last message is all that your caller sees of your work."
_READ_ONLY_AGENTS = ("Explore", "Plan")


def agent_for(setup: RunConfig, spec: ThreadSpec) -> Agent:
    """A forked skill that names no agent of the user's gets its caller's tools, and a prompt of its own."""
    agent = setup.agent(spec.agent)
    if spec.skill is None:
        return agent
    skill = setup.skills[spec.skill]
    if skill.agent not in setup.agents:
        denied = agent.denied + (*CHANGING, "Agent") * (skill.agent in _READ_ONLY_AGENTS)
        own = {"skills": (), "isolated": False, "scripts": () if skill.agent in _READ_ONLY_AGENTS else agent.scripts}
        agent = agent.model_copy(update={"prompt": _FORKED, "denied": denied, **own})
    return agent.model_copy(update={"model": skill.model or agent.model})


async def equip(thread: "Thread") -> tuple[str, list[Tool]]:
    run, agent, setup = thread.run, thread.agent, thread.run.staff.setup
    prompt = [agent.prompt, *(setup.skills[name].instructions() for name in agent.skills if name in setup.skills)]
    skill_folders = [Path(skill.folder) for skill in setup.skills.values()]
    thread.shell.show(skill_folders)
    tools = list(standard_tools(thread.shell, run.settings.limits, skill_folders, run.before_replacing).values())
    tools.append(AskDecision(run, thread.id, thread.spec.task))
    if skills := {name: skill for name, skill in setup.skills.items() if skill.offered}:
        tools.append(UseSkill(thread, skills))
    if roster := rosters.roster_of(agent, setup.agents):
        if thread.spec.origin.depth < run.settings.limits.depth:
            tools += [Delegate(thread, roster), SendMessage(thread)]
        else:
            prompt.append(_AT_THE_LIMIT)
    try:
        tools += await run.staff.servers.tools(agent.mcp_servers)
        own = _own_tools(thread)
    except UsageError as error:
        raise Paused(str(error)) from None
    return mask("\n\n".join(prompt)), [*(tool for tool in tools if agent.may_use(tool.name)), *own]


def _own_tools(thread: "Thread") -> list[Tool]:
    if not (thread.agent.scripts or thread.spec.functions):
        return []
    flow = Flow(thread.run, thread.shell, thread.as_parent, thread.spec.task)
    staff = thread.run.staff
    return [
        *(scripts.ScriptTool(staff.script(path), flow, name=Path(path).stem) for path in thread.agent.scripts),
        *(
            scripts.ScriptTool(function, flow) if scripts.is_script(function) else FunctionTool(function)
            for function in thread.spec.functions
        ),
    ]
