"""From a checkout and its settings to a forge that is known to work."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2

from depute.config import ForgeSettings
from depute.errors import Paused, UsageError
from depute.forges.address import Address, locate
from depute.forges.client import Client, Wait, sleep
from depute.forges.forge import Forge, ForgeError, Repository
from depute.forges.gitea import Gitea
from depute.forges.github import GitHub
from depute.forges.tokens import find_token
from depute.workspace.branches.branch import Fence
from depute.workspace.git import Git

_TIMEOUT = httpx2.Timeout(120, connect=15)


async def find_address(root: Path, settings: ForgeSettings) -> Address:
    remote = await Git(root).try_run("remote", "get-url", "--", settings.remote)
    return locate(settings, None if remote.code else remote.stdout.strip())


@asynccontextmanager
async def connect(
    root: Path, settings: ForgeSettings, wait: Wait = sleep, *, fence: Fence | None = None
) -> AsyncIterator[Forge]:
    """The forge of the checkout at `root`. Nothing is sent until it is used, and no write unless `fence` allows."""

    async def before(request: httpx2.Request) -> None:
        if fence and request.method != "GET":
            await fence()

    address = await find_address(root, settings)
    token = find_token(address, settings.token_env)
    kind = GitHub if address.kind == "github" else Gitea
    interval = kind.WRITE_INTERVAL if settings.write_interval is None else settings.write_interval
    headers = {"User-Agent": "depute", **kind.HEADERS}
    async with httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT, event_hooks={"request": [before]}) as http:
        yield kind(
            address, Client(http, address.api_url, token, kind.PERMISSIONS, interval, settings.outage_wait, wait)
        )


async def preflight(forge: Forge) -> Repository:
    """Raises `UsageError` unless the forge answers, and lets the token read CI and its account push."""
    try:
        me, repository = await forge.me(), await forge.repository()
        await forge.ci(repository.default_branch)  # Some tokens can do all but this, which would show only at the end.
    except (ForgeError, Paused) as error:
        raise UsageError(str(error)) from None
    if not repository.can_push:
        raise UsageError(
            f"{me} may not push to {forge.address.repository} on {forge.address.host}. "
            "Give that account write access, and check that the repository is not archived."
        )
    return repository
