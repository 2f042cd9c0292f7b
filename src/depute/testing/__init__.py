"""A scripted model on loopback, to run depute for real with no key, no network and no cost."""

from depute.testing.script import Failure, Reply, Request, Result, Script, ToolCall, turns
from depute.testing.server import ScriptedModel

__all__ = ["Failure", "Reply", "Request", "Result", "Script", "ScriptedModel", "ToolCall", "turns"]
