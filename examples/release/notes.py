"""Get release notes: one line for each commit after the revision `since`."""

import subprocess

from depute import Flow


def commits_after(since: str) -> list[str]:
    return _git("rev-list", "--reverse", "--end-of-options", f"{since}..HEAD").split()


def show_commit(commit: str) -> str:
    """A commit's message and diff."""
    return _git("show", "--end-of-options", commit)


async def main(flow: Flow, since: str) -> str:
    async def summarise(commit: str) -> str:
        return await flow.agent("summariser", f"Summarise commit {commit}.", tools=[show_commit])

    lines = await flow.map(await flow.step(commits_after, since), summarise)
    return "".join(f"- {line}\n" for line in lines)


def _git(*args: str) -> str:
    return subprocess.run(["git", *args], capture_output=True, text=True, check=True).stdout
