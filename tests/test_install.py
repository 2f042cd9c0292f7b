"""depute as a user gets it: installed into a new environment, far from this checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).parents[1]


def run(*command, cwd, env):
    done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout


@pytest.fixture
def source(tmp_path, env):
    """A repository of the checkout's files as they are now, so that uncommitted changes are tested too."""
    source = tmp_path / "source"
    # The temporary HOME lacks the user's word that a checkout owned by another account is safe.
    listing = ("-c", f"safe.directory={CHECKOUT}", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in run("git", *listing, cwd=CHECKOUT, env=env).split("\0"):
        if (CHECKOUT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, source / name)
    for command in (["init"], ["add", "--all"], ["commit", "--message=Copy the checkout"]):
        run("git", *command, cwd=source, env=env)
    return source


@pytest.fixture
def wheel(source, tmp_path, installer_env):
    """Built by way of the source distribution, so that a file missing from either is noticed."""
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source, cwd=tmp_path, env=installer_env)
    return next((tmp_path / "dist").glob("*.whl"))


def test_the_demo_runs_once_installed_from_a_wheel_and_from_a_git_url(wheel, source, tmp_path, env, installer_env):
    """The two share an environment, because fetching the dependencies is most of the work."""
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent, cwd=tmp_path, env=env)
    outside = [folder for folder in env["PATH"].split(os.pathsep) if not Path(folder).is_relative_to(CHECKOUT)]
    user_env = env | {"PATH": os.pathsep.join([str(programs), *outside])}

    def pip(*args):
        run(sys.executable, "-m", "pip", "--python", programs / "python", *args, cwd=tmp_path, env=installer_env)

    for sample, origin in {"from-wheel": wheel, "from-git": f"git+{source.as_uri()}"}.items():
        pip("install", "--no-compile", "--constraint", source / "constraints.txt", origin)
        out_of_reach = source.rename(tmp_path / "moved")

        status = json.loads(run(programs / "depute", "demo", sample, "--json", cwd=tmp_path, env=user_env))

        assert (status["state"], status["verified"]) == ("done", True)
        imported = run(programs / "python", "-c", "import depute; print(depute.__file__)", cwd=tmp_path, env=user_env)
        assert Path(imported.strip()).is_relative_to(programs.parent)
        pip("uninstall", "--yes", "depute")
        out_of_reach.rename(source)
