"""A scripted model on loopback, to run depute for real with no key, no network and no cost."""

from depute.testing.script import (
    BrokenOff,
    CutOff,
    Failure,
    Raw,
    Refused,
    Reply,
    Request,
    Result,
    Script,
    ToolCall,
    turns,
)
from depute.testing.server import ScriptedModel

__all__ = [
    "BrokenOff",
    "CutOff",
    "Failure",
    "Raw",
    "Refused",
    "Reply",
    "Request",
    "Result",
    "Script",
    "ScriptedModel",
    "ToolCall",
    "turns",
]
