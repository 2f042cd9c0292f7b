import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from depute.testing import Result, ToolCall, turns

from support.roles import bash, write

EXAMPLES = Path(__file__).parent.parent / "examples"


def prepare(project, example, script):
    shutil.copytree(EXAMPLES / example, project.root, dirs_exist_ok=True)
    project.prepare(script, {}, settings="")


def python(project, file, typed=""):
    options = {"cwd": project.root, "env": project.env, "input": typed, "text": True}
    return subprocess.check_output([sys.executable, file], **options)


def service_in(request):
    return re.search(r"service_\d+", request.messages[0])[0]


def migrator(request):
    service = service_in(request)
    slips = service == "service_100" and "A review found" not in request.messages[0]
    call = f'auth.verify(token, service="{"other" if slips else service}")'
    edit = bash(f"sed -i.old 's/legacy_auth$/auth/; s/return .*/return {call}/' services/{service}/handler.py")
    return turns(edit, Result(summary="Changed the call."))(request)


def reviewer(request):
    if request.turn == 0:
        return ToolCall("Read", file_path=f"services/{service_in(request)}/handler.py")
    return Result(approved=service_in(request) in request.outputs[0], problem="It names another service.")


@pytest.mark.slow
def test_the_migration_pilots_three_services_and_then_does_all_180(project):
    prepare(project, "migration", {"migrator": migrator, "migration-reviewer": reviewer})
    python(project, "make_services.py")

    assert "3 of the first 3" in project.depute("flow", "migrate.py", "--json", expect=3).json["gates"][0]["summary"]
    done = project.depute("answer", "RUN-01", "1", "--json").json

    assert done["result"] == {"migrated": 180, "need a person": {}}
    assert done["usage"]["requests"] == 181 * 4
    assert all(f'service="{path.parent.name}"' in path.read_text() for path in project.root.glob("services/*/*.py"))


def test_the_release_lead_uses_a_script_and_tags_only_once_confirmed(project):
    def lead(request):
        notes = write("RELEASE.md", "".join(request.outputs))
        return turns(ToolCall("notes", since="v1"), notes, bash("git tag v2"), "Released.")(request)

    def summariser(request):
        show = ToolCall("show_commit", commit=request.messages[0].split()[-1].rstrip("."))
        return re.search(r"\+\+\+ b/(.*)", request.outputs[0])[1] if request.turn else show

    prepare(project, "release", {"release-lead": lead, "summariser": summariser})
    project.git("tag", "v1")
    project.commit({"first.txt": "1"})
    project.commit({"second.txt": "2"})

    project.depute("run", "release-lead", "Release v2.", expect=3)
    assert (project.root / "RELEASE.md").read_text() == "- first.txt\n- second.txt\n"
    assert project.git("tag") == "v1"
    project.depute("approve", "RUN-01")
    assert project.git("tag") == "v1\nv2"


@pytest.mark.slow
def test_the_debate_runs_as_a_program_of_its_own(project):
    prepare(project, "embedded", {"adviser": lambda request: request.messages[0].upper()})
    printed = python(project, "debate.py", "2\n")
    assert printed.endswith("ARGUE FOR SPLITTING THE REPOSITORY.\nKeep it or split it? split\n")
    assert len(project.model.requests) == 2
