"""The fan-out on openai-agents, which keeps nothing on disk. `fan_out.py` runs it in an environment of its own."""

import sys
from pathlib import Path

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

set_tracing_disabled(True)
client = AsyncOpenAI(base_url=sys.argv[1], api_key="none")


@function_tool(name_override="Read")
def read(file_path: str) -> str:
    """Read a file."""
    return Path(file_path).read_text()


@function_tool(name_override="Agent")
async def delegate(subagent_type: str, prompt: str) -> str:
    """Hand a job to a worker."""
    return (await Runner.run(worker, prompt)).final_output


worker = Agent("worker", instructions="Do the job.", tools=[read], model=OpenAIChatCompletionsModel("worker", client))
coordinator = Agent(
    "coordinator",
    instructions="Hand out the jobs.",
    tools=[delegate],
    model=OpenAIChatCompletionsModel("coordinator", client),
)
Runner.run_sync(coordinator, "Go.", max_turns=1000)
