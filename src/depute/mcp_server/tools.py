"""The MCP tools, as the client's model sees them. None of them lets the model answer or skip a gate."""

import inspect
from typing import Annotated, get_args

from mcp import types
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from depute.errors import UsageError
from depute.journal.records import Json
from depute.text import suggestion

RunId = Annotated[str, Field(description="Such as WORK-01.")]


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Start(_Arguments):
    """Hand a coding request to depute, whose agents specify, plan, build and verify it on a new branch from HEAD.
    It runs in the background, and outlives this session. Do not also do the work yourself. Call wait next."""

    request: str = Field(description="The user's request, word for word. The agents see nothing of this conversation.")


class Status(_Arguments):
    """Say where a run stands, or list this project's runs."""

    run: str | None = Field(None, description="Such as WORK-01. Leave it out for the list.")


class Wait(_Arguments):
    """Wait until a run opens a gate or stops, and say where it stands. If it is still running, call this again."""

    run: RunId
    # Many clients give up on a call after a minute.
    seconds: float = Field(50, ge=0, le=600, description="The longest wait. Raise it only if your client allows.")


class Answer(_Arguments):
    """Have the user answer an open gate. depute shows it to them itself, and records their reply.
    You cannot answer for them, and need not describe the gate first."""

    run: RunId
    gate: str = Field(description="Such as G-1.")


class Cancel(_Arguments):
    """Stop a run, when the user asks for that. Its work is kept."""

    run: RunId


class Resume(_Arguments):
    """Carry on a paused or cancelled work in the background, when the user asks for that."""

    run: RunId


Call = Start | Status | Wait | Answer | Cancel | Resume

_CALLS: dict[str, type[Call]] = {kind.__name__.lower(): kind for kind in get_args(Call)}


def described() -> list[types.Tool]:
    return [
        types.Tool(
            name=name,
            description=" ".join(inspect.cleandoc(kind.__doc__ or "").splitlines()),
            input_schema={key: value for key, value in kind.model_json_schema().items() if key != "description"},
            annotations=types.ToolAnnotations(read_only_hint=kind in (Status, Wait), destructive_hint=kind is Cancel),
        )
        for name, kind in _CALLS.items()
    ]


def parse(name: str, arguments: Json) -> Call:
    if name not in _CALLS:
        raise UsageError(f'There is no tool "{name}". {suggestion(name, _CALLS)}')
    kind = _CALLS[name]
    if unknown := [key for key in arguments if key not in kind.model_fields]:
        raise UsageError(
            f"{name} takes only {' and '.join(kind.model_fields)}, and not {', '.join(unknown)}. "
            "Verdicts, and options such as --auto, are for the user alone to give."
        )
    try:
        return kind.model_validate(arguments)
    except ValidationError as error:
        problems = "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
        raise UsageError(f"{name} was given bad arguments. {problems}.") from None
