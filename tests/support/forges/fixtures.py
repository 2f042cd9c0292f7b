"""The forges as fixtures. pytest loads this as a plugin, so that every folder of tests shares one Gitea."""

import pytest

from support.forges.gitea import OnGitea, serve_gitea
from support.forges.github import GitHubServer, OnGitHub

SERVERS = {"gitea": OnGitea, "github": OnGitHub}


@pytest.fixture(scope="session")
def gitea_server():
    with serve_gitea() as server:
        yield server


@pytest.fixture
def github_server(tmp_path_factory, env):
    """Fails the test if a request or a reply did not match GitHub's description."""
    with GitHubServer(tmp_path_factory.mktemp("github")).running() as server:
        yield server


@pytest.fixture(params=[pytest.param(kind, marks=pytest.mark.forge) for kind in SERVERS])
def forge_kind(request):
    """Runs a test on each forge. Parametrize it to choose one."""
    return request.param


@pytest.fixture
def forge_settings(forge_kind):
    """The [forge] table for depute.toml."""
    return SERVERS[forge_kind].settings()


@pytest.fixture
def publish(forge_kind, request):
    """Call it with a project that has a commit. It returns a `Hosted`, and gives the project depute's token."""
    server = request.getfixturevalue(f"{forge_kind}_server")

    def publish(project):
        hosted = SERVERS[forge_kind](server, project.root)
        request.addfinalizer(hosted.http.close)
        project.env |= hosted.env
        return hosted

    return publish
