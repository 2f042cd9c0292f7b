"""The Bash tool, which runs a command in the agent's shell."""

from pydantic import BaseModel, Field

from depute.journal.records import Json
from depute.tools.tool import ToolError, TypedTool
from depute.workspace.processes.shell import Shell

LONGEST_COMMAND = 100_000


class BashArguments(BaseModel):
    command: str
    timeout: int = Field(default=300_000, gt=0, description="Milliseconds; 300000 by default")


class Bash(TypedTool[BashArguments]):
    name = "Bash"
    description = "Run a command in a new shell in your folder, with no input. Background processes end when you do."
    arguments = BashArguments

    def __init__(self, shell: Shell, longest_seconds: float) -> None:
        super().__init__()
        self._shell = shell
        self._longest_seconds = longest_seconds

    async def run(self, args: BashArguments) -> str:
        if "\0" in args.command or len(args.command.encode()) > LONGEST_COMMAND:
            raise ToolError(f"A command holds no NUL and at most {LONGEST_COMMAND:,} bytes. Write a script and run it.")
        notice = await self._shell.get_ready()
        done = await self._shell.run(args.command, min(args.timeout / 1000, self._longest_seconds))
        if not done.ok:
            raise ToolError(f"{notice}{done.output}\n[{done.ending}]".lstrip())
        return notice + (done.output or "[no output]")

    def before(self, arguments: Json) -> str:
        return ""
