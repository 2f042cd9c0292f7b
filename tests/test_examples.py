import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from depute.testing import ToolCall, turns

from support.roles import BUILT, bash, pass_all, write

EXAMPLES = Path(__file__).parent.parent / "examples"


def prepare(project, example, script):
    shutil.copytree(EXAMPLES / example, project.root, dirs_exist_ok=True)
    project.prepare(script, {}, settings="")


def python(project, file, typed=""):
    options = {"cwd": project.root, "env": project.env, "input": typed, "text": True}
    return subprocess.check_output([sys.executable, file], **options)


def migrator(request):
    service = re.search(r"service_\d+", request.messages[0])[0]
    name = "other" if service == "service_002" and request.attempt == 1 else service
    handler = f'import auth\n\n\ndef handle(token):\n    return auth.verify(token, service="{name}")\n'
    test = (
        f"import unittest\n\nfrom services.{service}.handler import handle\n\n\nclass Tokens(unittest.TestCase):\n"
        f'    def test_only_its_own(self):\n        self.assertEqual([handle("ok:{service}"), handle("ok:x")], '
        "[True, False])\n"
    )
    edits = [write(f"services/{service}/handler.py", handler), write(f"services/{service}/test_handler.py", test)]
    return turns(ToolCall("Read", file_path=f"services/{service}/handler.py"), edits, BUILT)(request)


def test_the_migration_proves_each_service(project):
    services = int(os.environ.get("SERVICES", 3))  # The example's own 180 take some minutes.
    prepare(project, "migration", {"builder": migrator, "verifier": pass_all})
    subprocess.check_call([sys.executable, "make_services.py", str(services)], cwd=project.root, env=project.env)
    project.commit({})
    command = next(line for line in (EXAMPLES / "README.md").read_text().splitlines() if "--each services.csv" in line)

    driver = project.start(*shlex.split(command)[1:])
    assert driver.wait(60 * services) == 0, driver.stdout

    done = project.status()
    assert ([each["state"] for each in done.json["criteria"]], done.attempts["TASK-02"]) == (["proven"] * services, 2)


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
