"""Delegation on an engine that can't call depute's tools: the agent ends its turn with a handoff, and is resumed."""

import json

from pydantic import BaseModel, Field, ValidationError

from depute.journal.events import Call, Message, ToolResult
from depute.journal.records import Json
from depute.runtime.threads.spec import InvalidResult, object_in
from depute.runtime.threads.thread import Thread
from depute.tools.tool import explain

_HOW = """

Other agents work for you. Never do their jobs yourself, and don't use subagents of your own. To give them jobs, end \
your turn with nothing but JSON of this form, and you will be resumed with their results:
{"handoff": [{"agent": "NAME", "prompt": "the whole job"}]}
The agents:
"""


class _Job(BaseModel):
    agent: str
    prompt: str


class _Handoff(BaseModel):
    handoff: list[_Job] = Field(min_length=1)


def instructions(roster: str, result_schema: Json | None) -> str:
    """The text that replaces the Agent tool and the result tool in the prompt. `roster` lists the agents, if any."""
    text = _HOW + roster if roster else ""
    if result_schema:
        text += f"\n\nTo submit your result, end with nothing but JSON of this schema:\n{json.dumps(result_schema)}"
    return text


async def carry_out(thread: Thread, reply: Json | str) -> bool:
    """If the agent's reply is a handoff, run its jobs, tell the agent their results, and return True."""
    try:
        value = object_in(reply) if isinstance(reply, str) else reply
    except InvalidResult:
        return False
    if not (isinstance(value, dict) and "handoff" in value):
        return False
    try:
        jobs = _Handoff.model_validate(value).handoff
    except ValidationError as error:
        raise InvalidResult(explain(error)) from None
    await thread.note_degraded(
        f"{thread.agent.name} delegates by handoff", f"{thread.choice.engine} can't take the Agent tool"
    )
    turn = sum(isinstance(event, Message) for event in thread.history)
    calls = [
        Call(id=f"handoff-{turn}.{number}", name="Agent", arguments={"subagent_type": job.agent, "prompt": job.prompt})
        for number, job in enumerate(jobs, 1)
    ]
    await thread.call(calls)
    results = {event.call: event for event in thread.history if isinstance(event, ToolResult)}
    reports = [
        f"{job.agent} {'failed' if results[call.id].failed else 'returned'}:\n{results[call.id].output}"
        for job, call in zip(jobs, calls, strict=True)
    ]
    await thread.tell("\n\n".join(["The results of your handoff, in its order.", *reports]))
    return True
