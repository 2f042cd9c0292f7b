"""Connects to the forge of a checkout, and checks that the token has the access that depute needs."""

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
    """Open a client for the forge of the checkout at `root`.

    Nothing is sent until the client is used. `fence` is called before every write, and may raise to prevent it.
    """

    async def check_fence(request: httpx2.Request) -> None:
        if fence and request.method != "GET":
            await fence()

    address = await find_address(root, settings)
    token = find_token(address, settings.token_env)
    forge_class = GitHub if address.kind == "github" else Gitea
    interval = forge_class.WRITE_INTERVAL if settings.write_interval is None else settings.write_interval
    headers = {"User-Agent": "depute", **forge_class.HEADERS}
    async with httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT, event_hooks={"request": [check_fence]}) as http:
        yield forge_class(
            address, Client(http, address.api_url, token, forge_class.PERMISSIONS, interval, settings.outage_wait, wait)
        )


async def preflight(forge: Forge) -> Repository:
    """Return the repository, or raise `UsageError` unless the forge answers and the token can read CI and push."""
    try:
        me, repository = await forge.me(), await forge.repository()
        # Some tokens lack only CI access, which would otherwise show only at the end of a work.
        await forge.ci(repository.default_branch)
    except (ForgeError, Paused) as error:
        raise UsageError(str(error)) from None
    if not repository.can_push:
        raise UsageError(
            f"{me} may not push to {forge.address.repository} on {forge.address.host}. "
            "Give that account write access, and check that the repository is not archived."
        )
    return repository
