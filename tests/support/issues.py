"""A team for issues. An issue says `Write NAME.` for each file that it wants, and a builder appends its title there."""

import re

import pytest

from depute.testing import Result, turns

from support.project import CHECKS
from support.roles import BUILT, bash, findings, pass_all, plan, task

CONFIRMED = Result(verdict="confirmed", evidence="The file is missing.")

SHOWS_THE_FILE = '[checks.made]\nrun = "ls [ab].txt"'
"""Proves a work under `--quick`, which has no command of its own."""


def first_on(kind):
    """Runs a case on both forges, and in CI on this one. Gitea is the real one, and the stand-in the quick one."""
    marks = {each: [pytest.mark.forge, *[pytest.mark.again] * (each != kind)] for each in ("gitea", "github")}
    return pytest.mark.parametrize("forge_kind", [pytest.param(each, marks=marks[each]) for each in marks])


def wanted(request):
    return list(dict.fromkeys(re.findall(r"Write (\S+\.txt)", request.messages[0])))


def specifier(request):
    title = re.search(r"## The request\n\n(.*)", request.messages[0])[1]
    return Result(title=title, summary="", criteria=[{"id": "AC-1", "text": f"It has {', '.join(wanted(request))}."}])


def planner(request):
    title, files = re.search(r"## The requirement\n\n(.*)", request.messages[0])[1], wanted(request)
    description = " ".join(f"Write {name}." for name in files)
    return plan(task(1, title=title, description=description, files=files, verify=[f"test -s {files[0]}"]))


def builder(request):
    title = re.search(r"## The task: ([\w ]*)", request.messages[0])[1]
    return turns(bash(f"echo {title} | tee -a {' '.join(wanted(request))}"), BUILT)(request)


def fixing(fixer):
    return lambda request: builder(request) if request.task == "TASK-01" else fixer(request)


def hosted_project(project, publish, forge_settings, more="", **roles):
    """`more` continues the [forge] table."""
    script = {"investigator": turns(CONFIRMED), "specifier": specifier, "planner": planner, "builder": builder}
    script |= {"verifier": pass_all, "reviewer": turns(findings())}
    project.prepare(script | roles, settings=f"{CHECKS}{forge_settings}{more}")
    return publish(project)


def read(hosted, name):
    with hosted.checkout("main") as folder:
        return (folder / name).read_text()
