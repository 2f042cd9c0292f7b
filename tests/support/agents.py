"""Agent files, and the calls that delegate to them."""

from depute.testing import ToolCall


def agent(name, tools="Read", **fields):
    """The file of an agent. `Project.prepare` gives it the model of its own name."""
    lines = "".join(f"{key}: {value}\n" for key, value in {"tools": tools, **fields}.items() if value is not None)
    return {f".claude/agents/{name}.md": f"---\nname: {name}\ndescription: The {name}.\n{lines}---\nYou are {name}.\n"}


def skill(name, text, **fields):
    lines = "".join(f"{key}: {value}\n" for key, value in fields.items())
    return {f".claude/skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: How to {name}.\n{lines}---\n{text}\n"}


def delegate(name, prompt="Go."):
    return ToolCall("Agent", subagent_type=name, prompt=prompt, description="A job")


def relay(request):
    """End with what the last tool returned."""
    return request.outputs[-1]


def then_relay(*calls):
    return lambda request: calls[request.turn] if request.turn < len(calls) else relay(request)
