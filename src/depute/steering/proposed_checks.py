"""`depute init --agent`: an agent proposes the setup and the checks, and depute proves them in a fresh worktree."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from depute.agents.definition import Agent
from depute.config import Check, Filled, Settings
from depute.detection import unattended
from depute.jobs import start
from depute.jobs.spec import FlowJob, JobSpec
from depute.pipeline.checks.trial import Trial, prove
from depute.runtime.driver import Driver
from depute.runtime.flow import Flow
from depute.runtime.startup.pinned import RunConfig
from depute.workspace.location import Location

ROUNDS = 3

_AGENT = Agent(
    name="surveyor",
    version="",
    tools=("Read", "Glob", "Grep", "Bash"),
    isolated=True,
    prompt="""\
You find out how this project installs its dependencies and runs its tests. Your folder is a throwaway checkout.

Read its CI workflows, its manifests and its notes for contributors, and try the commands.
- `setup` runs once in a fresh checkout, with the network. It installs into that folder, at the versions that the \
project pins. It can't use sudo, or write to the home folder.
- Each check is a bash command that exits 0 when all is well. Name the whole test suite `test`. Add a linter only if \
CI runs it and it passes now.
- No command may watch files, rewrite them, ask for input or hide a failure.
- If the runner can write a JUnit report, have it do so, and give that path.""",
)


class _ProposedCheck(BaseModel):
    name: str = Field(pattern=r"^[\w-]{1,40}$")
    run: Filled = Field(max_length=2000)
    junit: str | None = Field(default=None, pattern=r"^[\w*-][\w*-]*([./][\w*-]+)*$")


class _Proposal(BaseModel):
    setup: str = Field(default="", max_length=2000)
    checks: list[_ProposedCheck] = Field(min_length=1, max_length=10)


@dataclass
class Survey:
    """The agent's latest proposal, and how it fared."""

    settings: Settings
    trials: list[Trial]

    @property
    def is_proven(self) -> bool:
        return bool(self.trials) and all(trial.state == "ok" for trial in self.trials)

    @property
    def faults(self) -> str:
        return "\n".join(trial.detail for trial in self.trials if trial.state != "ok")


async def start_survey(location: Location, commit: str, found: Survey) -> Driver:
    """Create the run that mends `found`, until it is proven or the rounds are over."""

    async def find_the_checks(flow: Flow) -> None:
        for number in range(1, ROUNDS + 1):
            proposal = await flow.agent(_AGENT.name, _brief(number, found), result=_Proposal)
            found.settings = _with(found.settings, proposal)
            found.trials = _unfit(found.settings) or [each async for each in prove(location, found.settings, commit)]
            if found.is_proven:
                return

    own = _with(found.settings, None)
    if "builder" in own.roles:
        own = own.model_copy(update={"roles": {_AGENT.name: own.roles["builder"]} | own.roles})
    config = RunConfig(settings=own, agents={_AGENT.name: _AGENT})
    spec = JobSpec(job=FlowJob(file=None), folder=location.root)
    return await start.start_job(location, spec, None, find_the_checks, config)


def _brief(number: int, found: Survey) -> str:
    tried = [f"setup: {found.settings.workspace.setup or 'none'}"]
    tried += [f"check {name}: {check.run}" for name, check in found.settings.checks.items()]
    history = "\n".join(["These were tried in a fresh checkout:", *tried, "", found.faults])
    return f"Round {number}. Submit the project's setup and checks.\n\n{history if found.trials else ''}"


def _with(settings: Settings, proposal: _Proposal | None) -> Settings:
    checks = {each.name: Check(run=each.run, junit=each.junit) for each in proposal.checks} if proposal else {}
    workspace = settings.workspace.model_copy(update={"setup": (proposal and proposal.setup.strip()) or None})
    return settings.model_copy(update={"checks": checks, "workspace": workspace})


def _unfit(settings: Settings) -> list[Trial]:
    return [
        Trial("check", "failed", f'"{name}" watches, rewrites files or needs a terminal.')
        for name, check in settings.checks.items()
        if not unattended.can_run(check.run)
    ]
