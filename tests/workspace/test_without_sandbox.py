"""A machine on which bubblewrap is installed and may not start, as in many containers."""

import os

import pytest

from support.project import CHECKS
from support.roles import quick, team

pytestmark = pytest.mark.confined


@pytest.fixture(autouse=True)
def forbidden(project):
    fake = project.scratch / "bin" / "bwrap"
    fake.parent.mkdir()
    fake.write_text("#!/bin/sh\necho No permissions to create new namespace >&2; exit 1\n")
    fake.chmod(0o755)
    project.env["PATH"] = os.pathsep.join([str(fake.parent), project.env["PATH"]])


def test_auto_says_that_there_is_none_and_goes_on(project):
    project.prepare(team())
    done = project.auto(*quick())
    assert (done.json["verified"], done.stderr.count("There is no sandbox")) == (True, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('sandbox = "required"', 'sandbox = "required", and there is no sandbox'),
        ("[workspace]\nnetwork = false", "no sandbox to enforce it"),
        ('sandbox = "off"\n[workspace]\nnetwork = false', 'to enforce it: depute.toml says sandbox = "off"'),
    ],
)
def test_settings_that_need_one_are_refused_before_anything_exists(project, settings, message):
    project.prepare(team(), settings=f"{settings}\n{CHECKS}")
    assert message in project.auto("--quick", expect=2).stderr
    assert not (project.root / ".git" / "depute").exists()
