"""Runs the project's `setup` in a worktree, and records what it made. An agent's edits there stay as they are."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from depute.concurrency import to_its_end
from depute.config import WorkspaceSettings
from depute.workspace.git import Git
from depute.workspace.processes.shell import Completed, Shell
from depute.workspace.worktree_state import WorktreeState
from depute.workspace.worktrees import setup_cache

SECONDS = 1800


@dataclass(frozen=True)
class Setup:
    """The `setup` of one worktree."""

    git: Git
    workspace: WorkspaceSettings
    state: WorktreeState
    save_state: Callable[[], None]

    async def is_current(self) -> bool:
        return self.state.manifests is not None and self.state.manifests == await self._fingerprint()

    async def run(self, shell: Shell) -> Completed | None:
        """Run the command, and return its failure if it fails."""
        assert self.workspace.setup
        state = self.state
        if state.is_setup_due and state.before_setup is None:
            state.before_setup = [path for path in await self._untracked() if path not in state.installed]
            self.save_state()
        edits = await self._edits() if state.is_setup_due else {}
        try:
            done = await shell.run(self.workspace.setup, SECONDS)
        finally:  # Even if it is stopped, what it has made must not be saved as the agent's.
            await to_its_end(self._sort_out(edits))
        if done.ok:
            await self._record_success([*edits, *(state.before_setup or [])], done.seconds)
        state.is_setup_due, state.before_setup = False, None
        self.save_state()
        return None if done.ok else done

    async def _edits(self) -> dict[str, bytes | None]:
        """The agent's version of each tracked file that it has changed. It has run no command, so none is deleted."""
        paths = await self.git.paths("diff", "--name-only", "--no-ext-diff")
        return {path: file.read_bytes() if (file := self.git.folder / path).is_file() else None for path in paths}

    async def _sort_out(self, edits: dict[str, bytes | None]) -> None:
        """Only tracked files are evidence, so put back what `setup` rewrote, such as a lock file. Note what it made."""
        if rewritten := set(await self.git.paths("diff-files", "--name-only")) - edits.keys():
            await self.git("checkout-index", "--force", "--index", "-z", "--stdin", stdin="\0".join(rewritten))
        for path, content in edits.items():
            file = self.git.folder / path
            is_inside = file.resolve() == self.git.folder.resolve() / path  # `setup` may have left a link there.
            if content is not None and is_inside and file.parent.is_dir():
                file.write_bytes(content)
        others = {*(self.state.before_setup or ()), *self.state.copied}
        self.state.installed = [path for path in await self._untracked() if not others & {path, path.removesuffix("/")}]
        self.save_state()

    async def _record_success(self, agents_paths: list[str], seconds: float) -> None:
        state = self.state
        is_elsewhere = setup_cache.may_copy_elsewhere(self.workspace.setup or "", state.installed)
        state.sources = ["."] if is_elsewhere else await setup_cache.sources_copied(self.git, state.installed)
        # The fingerprint is of the index. If an agent's edit went into the install, it fits no later commit.
        own = [path for path in agents_paths if path not in state.copied]
        is_tainted = setup_cache.has_manifest(own) or bool(own and state.sources)
        state.manifests = None if is_tainted else await self._fingerprint()
        state.set_up_at, state.setup_seconds = time.time(), seconds

    async def _untracked(self) -> list[str]:
        return await self.git.paths("ls-files", "--others", "--directory", "--exclude=__pycache__/")

    async def _fingerprint(self) -> str:
        return await setup_cache.fingerprint(self.git, self.workspace, self.state.installed, self.state.sources)
