"""`depute doctor`: the preflight, with each result explained."""

import asyncio
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from depute.agents.definition import Agent
from depute.cli.options import AsJson
from depute.cli.terminal import dim, echo, styled
from depute.config import Settings
from depute.errors import UsageError
from depute.jobs import live_trial
from depute.journal.records import Json, Usage
from depute.pipeline import preflight, roles
from depute.pipeline.checks.trial import Trial, prove
from depute.pipeline.state.request import WorkOptions
from depute.runtime.startup import cluster_preflight, startup_notes
from depute.runtime.startup.engine_choice import EngineChoice
from depute.runtime.startup.resources import RunResources
from depute.steering import formatting
from depute.text import count, strip_controls
from depute.workspace import trusted_settings
from depute.workspace.branches.cluster_remote import ClusterRemote
from depute.workspace.location import Location, locate

_MARKS = {"ok": styled("✓", "green"), "warning": styled("!", "yellow"), "failed": styled("✗", "red")}


def doctor(
    quick: Annotated[bool, typer.Option("--quick", help="Don't run the setup command and the checks.")] = False,
    live: Annotated[bool, typer.Option("--live", help="Also try each engine on its model, for a few cents.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check what a work needs here, try the checks in a fresh worktree, and show each engine."""
    engines: dict[str, Json] = {}
    findings = []
    for finding in _examine(engines, quick, live):
        findings.append(finding)
        if not as_json:
            detail = strip_controls(finding["detail"]).replace("\n", "\n" + " " * 13)
            echo(f"{_MARKS[finding['state']]} {finding['name']:<11}{detail}")
    echo(json.dumps({"diagnoses": findings, "engines": engines}) if as_json else "\n".join(_table(engines)))
    raise typer.Exit(2 if any(finding["state"] == "failed" for finding in findings) else 0)


def _examine(engines: dict[str, Json], quick: bool, live: bool) -> Iterator[Json]:
    location = locate(Path.cwd())
    repository = _tried(
        "repository", lambda: f"a work would start from {asyncio.run(preflight.check_repository(location))[:8]}"
    )
    yield repository
    try:
        resources = RunResources(roles.run_config(location, trusted_settings.load(location)), location)
    except UsageError as error:
        yield {"name": "settings", "state": "failed", "detail": str(error)}
        return
    if checks := ", ".join(resources.config.settings.checks):
        yield {"name": "settings", "state": "ok", "detail": f"the project's checks: {checks}"}
    else:
        yield {"name": "settings", "state": "failed", "detail": preflight.NO_CHECKS}
    sandbox = _tried("sandbox", resources.describe_sandbox)
    can_run = sandbox["state"] == "ok"
    yield _on_workers(sandbox) if location.cluster else sandbox
    if can_run:
        yield from (_on_workers(found) if location.cluster else found for found in _roles(resources))
    yield from _cluster(location)
    if repository["state"] == "ok":
        yield from _project(location, resources.config.settings, quick or not can_run)
    warnings = asyncio.run(preflight.warnings(location, resources.config.settings)) if location.git_dir else []
    notes = [text for text in [*warnings, *startup_notes.warnings(resources)] if text != preflight.ONLY_OWN_COMMANDS]
    yield from ({"name": "note", "state": "warning", "detail": text} for text in notes)
    if live and can_run:
        yield from _live_trials(resources)
    engines |= {name: asdict(capabilities) for name, capabilities in resources.engines.capabilities().items()}


def _roles(resources: RunResources) -> Iterator[Json]:
    """A line for each role. A cause that stops several is given once."""
    causes: set[str] = set()
    for role in roles.needed(resources.config.settings, WorkOptions(text="")):
        found = _tried(role, partial(_describe_role, resources, role))
        if found["detail"] not in causes:
            yield found
        if found["state"] == "failed":
            causes.add(found["detail"])
    try:
        asyncio.run(resources.probe_servers())
    except UsageError as error:
        yield {"name": "servers", "state": "failed", "detail": str(error)}


def _live_trials(resources: RunResources) -> Iterator[Json]:
    """Try each engine and model that a role, a table of [roles] or a fallback would use."""
    choices = _choices(resources)
    notice = (
        f"--live now makes real requests to {count(len(choices), 'model')}. Each should cost a few cents, "
        f"and is stopped once it has cost ${live_trial.MOST_DOLLARS:.2f}."
    )
    print(notice, file=sys.stderr, flush=True)
    for choice in choices:
        try:
            trial = asyncio.run(live_trial.try_out(resources.config.settings, choice))
        except UsageError as error:
            trial = live_trial.LiveTrial({}, str(error), Usage())
        lines = [startup_notes.describe_choice(resources, choice)]
        for verb, wanted in (("can", True), ("did not", False)):
            if steps := [step for step, worked in trial.steps.items() if worked == wanted]:
                lines.append(f"It {verb} {', '.join(steps)}.")
        detail = "\n".join(filter(None, [*lines, trial.problem, f"Spent: {formatting.spend(trial.usage)}."]))
        state = "ok" if all(trial.steps.values()) and not trial.problem else "failed"
        yield {"name": "live", "state": state, "detail": detail, "steps": trial.steps, "usage": asdict(trial.usage)}


def _choices(resources: RunResources) -> list[EngineChoice]:
    agents = [resources.config.agent(entry) for entry, _ in resources.probed]
    agents += [Agent(name=name, version="", prompt="") for name in resources.config.settings.roles]
    found: list[EngineChoice | None] = []
    for agent in agents:
        with suppress(UsageError):  # A role's probe has reported it.
            found += [choice := resources.engines.choose(agent), resources.engines.fallback(agent, choice)]
    return list(dict.fromkeys(filter(None, found)))


def _on_workers(finding: Json) -> Json:
    if finding["state"] != "failed":
        return finding
    return finding | {"state": "warning", "detail": f"{finding['detail']} Only a worker needs that."}


def _cluster(location: Location) -> Iterator[Json]:
    if cluster := location.cluster:
        yield _tried("journal", partial(cluster_preflight.journal, cluster))
        yield _tried("temporal", partial(cluster_preflight.temporal, cluster))
        yield _tried("remote", lambda: asyncio.run(cluster_preflight.remote(ClusterRemote(location, cluster.remote))))


def _project(location: Location, settings: Settings, quick: bool) -> Iterator[Json]:
    with asyncio.Runner() as runner:
        try:
            runner.run(preflight.check_project(location, settings))
        except UsageError as error:
            yield {"name": "project", "state": "failed", "detail": str(error)}
            return
        if not quick:
            trials = prove(location, settings, runner.run(preflight.check_repository(location)))

            async def following() -> Trial | None:
                return await anext(trials, None)

            while trial := runner.run(following()):
                yield asdict(trial)


def _describe_role(resources: RunResources, role: str) -> str:
    resources.probe([role])
    agent = resources.config.agent(role)
    return startup_notes.describe(resources, agent, resources.engines.choose(agent))


def _tried(name: str, check: Callable[[], str]) -> Json:
    try:
        return {"name": name, "state": "ok", "detail": check()}
    except UsageError as error:
        return {"name": name, "state": "failed", "detail": str(error)}


def _table(engines: dict[str, Json]) -> Iterator[str]:
    if engines:
        yield "\n" + dim(f"{'':16}" + "".join(f"{name:14}" for name in engines).rstrip())
    for ability in next(iter(engines.values()), {}):
        cells = ({True: "yes", False: "no"}.get(each[ability], each[ability]) for each in engines.values())
        yield (f"{ability.replace('_', ' '):16}" + "".join(f"{cell:14}" for cell in cells)).rstrip()
