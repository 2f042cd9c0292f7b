"""A diff, file by file, with the generated files told from the written ones."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from depute.pipeline.diffs import file_kinds
from depute.workspace.git import Git, literally

HEADER_LINES = 10
"""A generator's notice counts only within this many lines of a file's top."""

_PATHS_A_COMMAND = 200
_NOTICE = re.compile(r"(?i)^\s*(?:#|//|/?\*|--|;|<!--|\"\"\").*(?:@generated|generated.*do not edit|(?-i:DO NOT EDIT))")


@dataclass(frozen=True)
class FileDiff:
    """One file's patch within a diff."""

    path: str
    old_path: str
    """The same as `path`, unless the file was renamed."""
    patch: str
    is_generated: bool = False

    @property
    def changed_lines(self) -> list[str]:
        """The added and removed lines, with their signs."""
        return re.findall(r"(?<=\n)[-+].*", self.patch.partition("\n@@ ")[2])


def split(diff: str, git: Git, base: str) -> list[FileDiff]:
    """The files of a diff that starts at `base`, without its `--stat` block.

    Attributes and notices are read on the base, so that a change can't declare a file that it edits to be generated.
    """
    files = [_parsed(patch) for patch in re.split(r"(?m)^(?=diff --git )", diff.removesuffix("\n") + "\n")[1:]]
    declared = dict(_by_attribute(git, base, [each.path for each in files]))
    undecided = [each for each in files if each.path not in declared]
    named = {each.path for each in undecided if file_kinds.is_generated(each.path)}
    noticed = set(_with_notice(git, base, [each.old_path for each in undecided if each.path not in named]))

    def is_generated(file: FileDiff) -> bool:
        return declared.get(file.path, file.path in named or file.old_path in noticed or _is_new_with_notice(file))

    return [replace(each, is_generated=is_generated(each)) for each in files]


def _parsed(patch: str) -> FileDiff:
    if renamed := re.search(r'(?m)^rename from "?(.*?)"?\nrename to "?(.*?)"?$', patch):
        return FileDiff(renamed[2], renamed[1], patch)
    # The line has the path twice, and a path may hold spaces.
    both = patch.partition("\n")[0].removeprefix("diff --git ")
    path = both[: len(both) // 2].strip('"').removeprefix("a/")
    return FileDiff(path, path, patch)


def _is_new_with_notice(file: FileDiff) -> bool:
    header, _, hunk = file.patch.partition("\n@@ ")
    lines = hunk.split("\n", HEADER_LINES + 1)[1 : HEADER_LINES + 1]
    return "\nnew file mode " in header and any(_NOTICE.match(line[1:300]) for line in lines)


def _by_attribute(git: Git, base: str, paths: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """The paths that `.gitattributes` says are generated or vendored, or says are not."""
    with tempfile.TemporaryDirectory() as folder:
        private = Git(git.folder, {"GIT_INDEX_FILE": f"{folder}/index"})
        private.run_sync("-c", "core.sparseCheckout=false", "read-tree", base)
        asked = ("check-attr", "--cached", "-z", "--stdin", "linguist-vendored", "linguist-generated")
        found = private.run_sync(*asked, stdin="\0".join(paths)).stdout.split("\0")
    for path, value in zip(found[::3], found[2::3], strict=False):
        if value != "unspecified":
            yield path, value in ("set", "true")


def _with_notice(git: Git, base: str, paths: Sequence[str]) -> Iterator[str]:
    """The paths that have a generator's notice at their top."""
    for start in range(0, len(paths), _PATHS_A_COMMAND):
        some = literally(paths[start : start + _PATHS_A_COMMAND])
        found = git.run_sync(
            "grep", "-zinIF", "--no-column", "-e", "@generated", "-e", "do not edit", base, "--", *some
        )
        for path, number, line in re.findall(r"(?m)^[^:]*:([^\0]*)\0(\d+)\0(.*)", found.stdout):
            if int(number) <= HEADER_LINES and _NOTICE.match(line[:300]):
                yield path
