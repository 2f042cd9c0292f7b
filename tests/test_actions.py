"""The GitHub actions: their form by actionlint and shellcheck, and their scripts on the stand-in."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.forges.forge import INSTALLED
from support.issues import hosted_project
from support.roles import task, team

pytestmark = pytest.mark.forge

ROOT = Path(__file__).parent.parent
LINTERS = INSTALLED / "actionlint" / "bin"


def steps_of(name):
    return yaml.safe_load((ROOT / "actions" / name / "action.yml").read_text())["runs"]["steps"]


def test_the_workflows_and_the_actions_steps_pass_actionlint(project):
    shutil.copytree(ROOT / "actions", project.root / "actions")
    for path in (ROOT / "examples" / "github-actions").glob("*.yml"):
        project.write({f".github/workflows/{path.name}": re.sub(r"OWNER/depute/(\S+)@REF", r"./\1", path.read_text())})
        # actionlint reads only the head of an action, so its steps are also put into a workflow with the same inputs.
        action = yaml.safe_load((ROOT / "actions" / path.stem / "action.yml").read_text())
        inputs = {name: {"type": "string"} for name in action["inputs"]}
        job = {"runs-on": "ubuntu-24.04", "steps": action["runs"]["steps"]}
        workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
        project.write({f".github/workflows/steps-of-{path.name}": yaml.safe_dump(workflow)})

    for command in (
        [LINTERS / "actionlint", f"-shellcheck={LINTERS}/shellcheck"],
        [LINTERS / "shellcheck", "actions/install.sh"],
    ):
        done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def run_step(project, step, **inputs):
    env = project.env | {"RUNNER_TEMP": str(project.scratch), "GITHUB_OUTPUT": str(project.scratch / "output")}
    env |= {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}"} | dict.fromkeys(step.get("env", {}), "") | inputs
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, cwd=project.root, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.mark.parametrize("forge_kind", ["github"])
def test_work_on_gives_its_pull_request_and_bundles_what_a_paused_work_built(project, publish):
    hosted = hosted_project(project, publish, '[forge]\nkind = "github"\nwrite_interval = 0\n', "ci_wait = 0.1")
    hosted.maintainer.open_issue("Add a", "Write a.txt.")
    _, work, bundle, _ = steps_of("work-on")

    done = run_step(project, work, TOKEN=hosted.depute.token, NUMBER="1", BUDGET="10")

    assert done.returncode == 3, done.stderr
    assert (project.scratch / "output").read_text() == f"state=paused\npull={hosted.url}/pull/2\n"
    run_step(project, bundle)
    assert "refs/heads/depute/WORK-01" in project.git("bundle", "list-heads", str(project.scratch / "depute.bundle"))


def test_prove_passes_a_change_only_with_a_test_that_holds_it(project):
    project.prepare(team(task(1)), {"a.sh": "echo 1\n", "test_a.sh": "true\n"}, '[checks]\ntest = "sh test_a.sh"')
    codes = []
    for files in ({"a.sh": "echo 2\n"}, {"test_a.sh": 'test "$(sh a.sh)" = 2\n'}):
        project.commit(files)
        codes.append(
            run_step(
                project, steps_of("prove")[1], RANGE=f"HEAD~{len(codes) + 1}..HEAD", KIND="behaviour", TRUST="true"
            ).returncode
        )
    assert codes == [1, 0]
