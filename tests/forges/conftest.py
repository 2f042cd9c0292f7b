import asyncio
import inspect
from contextlib import AsyncExitStack

import pytest

from depute import config
from depute.forges.connection import connect

from support.project import STARTER, Project


@pytest.fixture
def project(tmp_path, env):
    project = Project(tmp_path, env, model=None)
    project.commit(STARTER)
    return project


@pytest.fixture
def hosted(project, publish):
    return publish(project)


@pytest.fixture
def waits():
    """The seconds that the client asked to wait. None of them pass."""
    return []


class Blocking:
    """A forge whose calls need no `await`."""

    def __init__(self, forge, run):
        self.forge, self.run = forge, run

    def __getattr__(self, name):
        member = getattr(self.forge, name)
        if inspect.iscoroutinefunction(member):
            return lambda *args, **options: self.run(member(*args, **options))
        return member


@pytest.fixture
def open_forge(project, hosted, forge_settings, waits, monkeypatch):
    async def wait(seconds, reason):
        waits.append(seconds)

    def open_forge(token=hosted.depute.token, fence=None, **changes):
        settings = config.parse(forge_settings).forge.model_copy(update=changes)
        monkeypatch.setenv(settings.token_env, token)
        return Blocking(
            runner.run(stack.enter_async_context(connect(project.root, settings, wait, fence=fence))), runner.run
        )

    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        yield open_forge
        runner.run(stack.aclose())


@pytest.fixture
def forge(open_forge):
    return open_forge()
