"""Users' scripts: loading one from its file, giving one to an agent as a tool, and saying where one went wrong."""

import ast
import hashlib
import inspect
import sys
import traceback
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from depute import text
from depute.errors import UsageError
from depute.journal.records import Json
from depute.tools.functions import FunctionTool

Script = Callable[..., Awaitable[Any]]


class ScriptTool(FunctionTool):
    """A script that an agent can call as a tool."""

    def before(self, arguments: Json) -> None:
        """Note nothing before a call: after a crash a script is just called again, and replays what it had done."""


def is_script(function: Callable[..., Any]) -> bool:
    return next(iter(inspect.signature(function).parameters), None) == "flow"


def load(path: Path, source: str | None = None) -> Script:
    """Import a script and return its `main`. The code is `source` if that is given, or else the file's text."""
    source = text.read(path) if source is None else source
    name = f"depute_script_{hashlib.sha256(f'{path}{source}'.encode()).hexdigest()[:12]}"
    if name not in sys.modules:
        _import(name, path, source)
    main: Script | None = getattr(sys.modules[name], "main", None)
    if main is None or not (inspect.iscoroutinefunction(main) and inspect.signature(main).parameters):
        raise UsageError(f"{path} has no `async def main(flow)`. Add one.")
    main.__doc__ = main.__doc__ or sys.modules[name].__doc__
    return main


def agents_named_in(path: Path) -> list[str]:
    """The agents that a script names literally in `flow.agent(...)`, so that they can be probed before it starts."""
    names = []
    for node in ast.walk(ast.parse(text.read(path))):
        match node:
            case ast.Call(ast.Attribute(ast.Name("flow"), "agent"), [ast.Constant(str(name)), *_]):
                names.append(name)
            case _:
                pass
    return list(dict.fromkeys(names))


def explain(error: BaseException, file: str) -> str:
    """Describe an error, with the last line of the script that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    line = error.lineno if isinstance(error, SyntaxError) else lines[-1] if lines else None
    return f"{Path(file).name}{f':{line}' if line else ''}: {type(error).__name__}: {error}"


def _import(name: str, path: Path, source: str) -> None:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # Let the script import the modules beside it.
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise UsageError(explain(error, str(path))) from None
