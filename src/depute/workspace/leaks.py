"""Keeps secrets out of git: out of saved files, and out of commits that a hook has changed."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from depute import masking
from depute.concurrency import in_thread
from depute.masking import Secret
from depute.text import listed
from depute.workspace.git import Git, readable

_NOTE = "[secret removed by depute: {name}]"
_NOTES = re.compile(r"\[secret removed by depute: ([\w .,-]+)]")

ADVICE = (
    "A secret is never committed. The files were saved with a note, `[secret removed by depute: …]`, in place of "
    "each. Replace every note: read the value from the environment, or write an obvious placeholder."
)

_CHUNK = 1 << 24
_OVERLAP = 1 << 16
"""Bytes that two chunks share, so that a secret which lies across their border is whole in one."""


@dataclass(frozen=True)
class Leak:
    """A secret that was found in a file."""

    path: str
    name: str
    """The secret's name. Its value is never shown."""


def described(leaks: Sequence[Leak]) -> str:
    return listed([f"{leak.path} ({leak.name})" for leak in leaks], most=10)


def committed(git: Git, texts: Iterable[str], *commits: str) -> set[str]:
    """The `texts` that occur in the files, or the file names, of these commits."""
    if not (wanted := set(texts)):
        return set()
    # The texts go on standard input, because every user of the machine can read a command line.
    options = ("-ahoF", "--no-textconv", "--no-recurse-submodules", "--no-line-number", "--no-column", "--no-color")
    found = git.run_sync("grep", *options, "-f", "-", *commits, "--", stdin="\n".join(wanted)).stdout
    names = (git.run_sync("ls-tree", "-rz", "--full-tree", "--name-only", commit).stdout for commit in commits)
    matches = "\n".join([*set(found.split("\n")), *names])
    return {text for text in wanted if text in matches}


async def in_commit(git: Git, commit: str, since: str) -> list[Leak]:
    """The secrets that a commit adds to `since`, in its message or its files, except those of a merged-in parent."""
    if not masking.known():
        return []
    message = await git("log", "--first-parent", "--no-show-signature", "--format=%B", f"{since}..{commit}", "--")
    patch = await git("diff-tree", "-r", "-p", "--text", "--unified=0", "--no-ext-diff", since, commit, "--")
    parts = [
        ("the message", message),
        *re.findall(r"(?ms)^diff --git \"?a/(.*?)\"? \"?b/(.*?)(?=^diff --git |\Z)", patch),
    ]
    found = [(path, secret) for path, text in parts for secret in masking.found_in(text)]
    if not found:
        return []
    merged = (await git("rev-parse", f"{commit}^@")).split()[1:]
    old = await in_thread(committed, git, [secret.text for _, secret in found], since, *merged)
    leaks = (Leak(masking.mask(readable(path)), secret.name) for path, secret in found if secret.text not in old)
    return list(dict.fromkeys(leaks))


def is_suspect(folder: Path, path: str) -> bool:
    """Whether a file or its name holds a secret, or the note that stands for one."""
    with suppress(OSError):  # Git can't read such a file either, so it won't be stored.
        texts = (os.fsdecode(chunk).replace("\0", "") for chunk in _chunks(folder / path))
        return any(masking.found_in(f"{path}\n{text}") or _NOTES.search(f"{path}\n{text}") for text in texts)
    return False


@dataclass
class Screen:
    """Looks at files before git stores them. One that holds a secret is staged with a note in the secret's place.

    The file itself is not changed. A note counts as a leak too, so a change stays refused until its notes are gone.
    """

    git: Git
    """A git that has a private index."""
    base: str
    leaks: list[Leak] = field(default_factory=list)

    async def passed(self, paths: list[str]) -> list[str]:
        """The `paths` that git may add as they are. The others are staged here with notes, and `git add` skips them."""
        suspects = await in_thread(lambda: [path for path in paths if is_suspect(self.git.folder, path)])
        staged = {path for path in suspects if await self._stage_without_secrets(path)}
        return [path for path in paths if path not in staged]

    async def _stage_without_secrets(self, path: str) -> bool:
        file = self.git.folder / path
        content = str(file.readlink()) if file.is_symlink() else os.fsdecode(file.read_bytes())
        found = masking.found_in(f"{path}\n{content}".replace("\0", ""))
        old = await in_thread(committed, self.git, [secret.text for secret in found], self.base)
        new = sorted((secret for secret in found if secret.text not in old), key=lambda each: -len(each.text))
        safe_path, safe_content = _with_notes(path, new), _with_notes(content, new)
        noted = _NOTES.findall(f"{safe_path}\n{safe_content}".replace("\0", ""))
        before = await self.git.try_run("cat-file", "blob", f"{self.base}:{safe_path}")
        noted_before = [] if before.code else _NOTES.findall(f"{safe_path}\n{before.stdout}")
        added = (name for name in dict.fromkeys(noted) if noted.count(name) > noted_before.count(name))
        self.leaks += (Leak(readable(safe_path), name) for name in added)
        if new:
            await self._stage(safe_path, safe_content, file.lstat().st_mode)
        if safe_path != path:
            await self.git("update-index", "--force-remove", "-z", "--stdin", stdin=path)
        return bool(new)

    async def _stage(self, path: str, content: str, mode: int) -> None:
        kind = "120000" if stat.S_ISLNK(mode) else "100755" if mode & stat.S_IXUSR else "100644"
        filters = "--no-filters" if stat.S_ISLNK(mode) else f"--path={path}"
        blob = await self.git("-c", "core.safecrlf=false", "hash-object", "-w", filters, "--stdin", stdin=content)
        await self.git("update-index", "--replace", "-z", "--index-info", stdin=f"{kind} {blob}\t{path}\0")
        # This fails only for a path that git refused above, and it would refuse the file with the secret too.
        await self.git.try_run("update-index", "--assume-unchanged", "-z", "--stdin", stdin=path)


def _with_notes(text: str, secrets: Iterable[Secret]) -> str:
    for secret in secrets:
        note = _NOTE.format(name=re.sub(r"[^\w .,-]+", "-", secret.name, flags=re.ASCII))
        text = re.sub(secret.pattern, note, text)
        if "\0" in text:  # The text may be UTF-16, or a wider encoding, which puts NUL bytes between the letters.
            text = text.replace("\0".join(secret.text), "\0".join(note))
            text = re.sub("\0*".join(map(re.escape, secret.text)), note, text)
    return text


def _chunks(file: Path) -> Iterator[bytes]:
    """The bytes that git would store for a file or a link, in overlapping chunks."""
    if file.is_symlink():
        yield os.fsencode(file.readlink())
    elif file.is_file():
        with file.open("rb") as stream:
            yield (chunk := stream.read(_CHUNK))
            while more := stream.read(_CHUNK):
                yield (chunk := chunk[-_OVERLAP:] + more)
