"""What the benchmarks share: a throwaway repository from which `depute` can reach no model but a scripted one."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from depute.testing import ScriptedModel
from depute.workspace import consent

# Nothing listens on this port, so a provider's default address leads nowhere.
NOWHERE = "http://127.0.0.1:9"

GIT_CONFIG = "[user]\nname = Benchmark\nemail = benchmark@example.invalid\n[init]\ndefaultBranch = main\n"


@dataclass(frozen=True)
class Repository:
    root: Path
    env: Mapping[str, str]

    def run(self, *command: str) -> str:
        """The output of a command that must succeed."""
        done = subprocess.run(
            command, cwd=self.root, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"`{' '.join(command)}` exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def depute(self, *args: str) -> dict[str, Any]:
        return json.loads(self.run("depute", *args, "--json"))

    def events(self, run: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.run("depute", "log", run, "--json").splitlines()]


def cleared_environment(home: Path) -> dict[str, str]:
    """Only PATH is inherited, behind the folder that holds this Python and its `depute`.

    If the user has said yes to commands without a sandbox, `home` is given that yes.
    """
    cleared = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "DEPUTE_TRUST": "1",
        "ANTHROPIC_BASE_URL": NOWHERE,
        "OPENAI_BASE_URL": NOWHERE,
    }
    if consent.accepts_no_sandbox():
        with patch.dict(os.environ, cleared, clear=True):
            consent.accept_no_sandbox()
    return cleared


@contextmanager
def repository(model: ScriptedModel, files: Mapping[str, str], settings: str = "") -> Iterator[Repository]:
    """One commit of `files`, and of a depute.toml that adds `model` to `settings`."""
    review = "" if "reviewer" in model.script else "[review]\nenabled = false\n"
    toml = f'engine = "api"\n{settings}\n{review}{model.settings()}'
    with tempfile.TemporaryDirectory(prefix="depute-benchmark-") as folder:
        home = Path(folder)
        (home / ".gitconfig").write_text(GIT_CONFIG)
        made = Repository(home / "project", cleared_environment(home))
        for name, content in {**files, "depute.toml": toml}.items():
            path = made.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode())
        made.run("git", "init")
        made.run("git", "add", "--all")
        made.run("git", "commit", "--message=Start")
        yield made


@contextmanager
def installed(*packages: str) -> Iterator[Path]:
    """The folder of programs in a new environment that has these packages."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [f"{folder}/bin/pip", "install", "--quiet", "--disable-pip-version-check", *packages], check=True
        )
        yield Path(folder, "bin")
