"""No test can reach a live model: each gets a cleared environment, a temporary HOME and a model on loopback."""

import gc
import os
import signal
import sys
from pathlib import Path

import pexpect
import pytest
from hypothesis import settings

from depute import masking
from depute.testing import ScriptedModel
from depute.workspace import consent

from support.project import GIT_CONFIG, Project
from support.servers import postgres

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# Nothing listens on this port, so a provider's default address leads nowhere.
NOWHERE = "http://127.0.0.1:9"

AGENT_PROGRAMS = ("claude", "codex", "opencode", "gemini")

# Only tests with one of these marks find bubblewrap. The others are about the procedure, and are quicker without it.
SANDBOXED = ("cluster", "confined", "forge", "install", "programs", "sandbox", "slow", "web")

OUTER_ENVIRONMENT = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--every-crash", action="store_true", help="Try every crash point, not a sample.")
    parser.addoption("--promise", action="store_true", help="Add what is new to the files in tests/promises.")
    parser.addoption("--issues", type=int, default=8, help="How many issues to orchestrate: a multiple of 4.")


def pytest_configure(config):
    gc.set_threshold(50_000)  # Collecting the tests imports much, and makes no garbage.
    config.stash[OUTER_ENVIRONMENT] = dict(os.environ)
    # A background job ignores Ctrl-C, and would pass that on to the commands that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def commands(tmp_path_factory, pytestconfig):
    """A folder with the machine's commands but for its agent programs, which depute would otherwise find and use."""
    folder = tmp_path_factory.mktemp("commands")
    (folder / "sandbox").mkdir()
    for place in filter(os.path.isdir, pytestconfig.stash[OUTER_ENVIRONMENT]["PATH"].split(os.pathsep)):
        for command in Path(place).absolute().iterdir():
            holds_a_login = command.name.startswith(AGENT_PROGRAMS) or command.name == "gh"
            link = folder / ("sandbox" if command.name == "bwrap" else "") / command.name
            if not holds_a_login and not link.is_symlink():
                link.symlink_to(command)
    return folder


@pytest.fixture(autouse=True)
def env(tmp_path_factory, monkeypatch, commands, request):
    is_sandboxed = any(mark.name in SANDBOXED for mark in request.node.iter_markers())
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(GIT_CONFIG)
    cleared = {
        "PATH": os.pathsep.join(
            [str(Path(sys.executable).parent), str(commands), *[f"{commands}/sandbox"] * is_sandboxed]
        ),
        "HOME": str(home),
        "TMPDIR": str(tmp_path_factory.getbasetemp()),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "DEPUTE_TRUST": "1",
        "ANTHROPIC_BASE_URL": NOWHERE,
        "OPENAI_BASE_URL": NOWHERE,
        # It holds no certificates, so no provider is trusted, and no client spends a tenth of a second loading them.
        "SSL_CERT_DIR": str(home),
    }
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in cleared.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(masking, "_known", {})  # Or one test's secrets would be masked in the next.
    # The fork server finds what it preloads through this, and the commands it starts don't inherit it.
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    consent.accept_no_sandbox()  # As a user would have, in a terminal.
    return cleared


@pytest.fixture
def installer_env(pytestconfig):
    """The environment as it was, for pip alone: it holds the address of the package index."""
    return pytestconfig.stash[OUTER_ENVIRONMENT]


@pytest.fixture(scope="session")
def postgres_server():
    with postgres.server() as server:
        yield server


@pytest.fixture
def model():
    with ScriptedModel({}) as model:
        yield model


@pytest.fixture
def project(tmp_path, env, model):
    project = Project(tmp_path, env, model)
    yield project
    for process in project.processes:
        process.kill()


@pytest.fixture
def terminal(project):
    """Starts the installed command in a terminal."""
    children = []

    def start(*args):
        program = str(Path(sys.executable).with_name("depute"))
        env = project.env | {"TERM": "xterm", "NO_COLOR": "1"}
        children.append(pexpect.spawn(program, list(args), cwd=project.root, env=env, encoding="utf-8", timeout=60))
        children[-1].delaybeforesend = None
        return children[-1]

    yield start
    for child in children:
        child.close(force=True)
