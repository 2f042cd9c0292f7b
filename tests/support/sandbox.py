"""Running commands as a builder's, to see what the sandbox lets them do."""

from pathlib import Path

from depute.testing import turns
from depute.workspace.sandbox import sandbox_choice

from support.project import CHECKS, STARTER
from support.roles import BUILT, bash, quick, team, write

REQUIRED = f'sandbox = "required"\n{CHECKS}'


def prepare(project, *commands, settings=REQUIRED, files=STARTER):
    """A builder that runs these commands, and then writes part-1.txt."""
    project.prepare(team(builder=turns([*map(bash, commands), write("part-1.txt")], BUILT)), files, settings)


def outputs(project):
    """Run the work, and return what each command gave."""
    project.auto(*quick())
    return [output.strip() for output in project.model.seen("builder")[-1].outputs[:-1]]


def restrict_as_ubuntu_does():
    sandbox_choice.APPARMOR_RULE = Path("../rule")
    sandbox_choice.APPARMOR_RULE.write_text("1\n")


def refs(project):
    """All but depute's own."""
    return [line for line in project.git("for-each-ref").splitlines() if "depute" not in line]
