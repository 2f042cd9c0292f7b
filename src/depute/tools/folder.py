"""The base of the file tools, which keeps them inside the agent's folder."""

from collections.abc import Sequence
from pathlib import Path

from depute.journal.records import Json
from depute.tools.tool import ArgumentsT, Output, ToolError, TypedTool
from depute.workspace.sandbox.path_rules import Bounds

OUTPUT_CHARACTERS = 50_000


class FolderTool(TypedTool[ArgumentsT]):
    """A tool that works on paths within one folder, and may read the `also` folders too."""

    def __init__(self, folder: Path, bounds: Bounds, also: Sequence[Path] = ()) -> None:
        """`folder` and `also` must be resolved paths."""
        super().__init__()
        self.folder = folder
        self.bounds = bounds
        self._also = also

    async def call(self, arguments: Json) -> Output:
        try:
            return await super().call(arguments)
        except OSError as error:
            raise ToolError(f"{error.strerror}: {str(error.filename).removeprefix(f'{self.folder}/')}") from None
        except ValueError as error:
            raise ToolError(f"Invalid arguments: {error}") from None

    def inside(self, name: str) -> Path:
        """Resolve a path. Raises `ToolError` unless it is in the folder, or in one that may be read."""
        try:
            path = (self.folder / name).resolve()
        except (ValueError, RuntimeError, OSError):
            raise ToolError(f"{name!r} is not a usable path.") from None
        if any(map(path.is_relative_to, self._also)):
            return path
        if not path.is_relative_to(self.folder):
            raise ToolError(f"{name} is outside your folder. Use a path relative to it.")
        if ".git" in (part.casefold() for part in path.relative_to(self.folder).parts):
            raise ToolError(f"{name} belongs to git. Use git commands to look at history.")
        if self.bounds.access(path) == "none":
            raise ToolError(f"{name} is hidden from agents, like depute's journal and the user's credentials.")
        return path

    def writable(self, name: str) -> Path:
        if self.bounds.access(path := self.inside(name)) != "write":
            raise ToolError(f"{name} is read-only for agents.")
        return path
