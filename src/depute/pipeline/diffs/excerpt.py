"""Fitting a diff into a brief, so that no file crowds out another."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from depute.pipeline.diffs import file_diffs
from depute.pipeline.diffs.file_diffs import FileDiff
from depute.text import count
from depute.workspace.git import Git

LEAST_SHARE = 800
"""With fewer characters than this, a cut file would show little but its header."""

LONGEST_LIST = 100_000
"""The most characters that the list of unquoted files may take, which is several thousand names."""


def excerpt(diff: str, room: int, git: Git, base: str) -> str:
    """The diff in `room` characters: small files whole, large ones cut evenly, and generated ones last.

    A file that gets no share is named. The result is longer only if names need over three quarters of the room.
    """
    if len(diff) <= room:
        return diff
    files = sorted(file_diffs.split(diff, git, base), key=lambda each: each.is_generated)
    left = max(room - len(_named(files, base)), room // 4)
    quoted = _shared([each for each in files if not each.is_generated], left, base)
    left -= sum(map(len, quoted.values()))
    quoted |= _shared([each for each in files if each.is_generated], left, base)
    patches = [quoted[each] for each in files if each in quoted]
    return "".join([*patches, _named([each for each in files if each not in quoted], base)])


def _shared(files: Sequence[FileDiff], room: int, base: str) -> dict[FileDiff, str]:
    """Share `room` among the files' patches.

    The smallest go first, so that what they don't need goes to larger ones.
    """
    quoted = {}
    for done, file in enumerate(sorted(files, key=lambda each: len(each.patch))):
        share = min(max(room // (len(files) - done), LEAST_SHARE), room)
        if text := _cut(file, share, base):
            quoted[file] = text
            room -= len(text)
    return quoted


def _cut(file: FileDiff, share: int, base: str) -> str:
    """The start of a file's patch, and how to see the rest. Empty if the share is too small to be of use."""
    if len(file.patch) <= share:
        return file.patch
    paths = shlex.join(dict.fromkeys([file.old_path, file.path]))
    size = count(len(file.changed_lines), "changed line")
    notice = f"\n[… cut here, of {size}. For the rest, read the file or run: git diff {base[:12]} HEAD -- {paths}]\n"
    if share < max(LEAST_SHARE, 2 * len(notice)):
        return ""
    start = file.patch[: share - len(notice)]
    whole_lines = start.rpartition("\n")[0]
    # A minified file is one line, of which a part is better than nothing.
    return (whole_lines if len(whole_lines) > len(start) // 2 else start) + notice


def _named(files: Sequence[FileDiff], base: str) -> str:
    """The names of files that are not quoted, with a line for each folder."""
    if not files:
        return ""
    folders: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for file in files:
        folder, _, name = file.path.rpartition("/")
        folders[file.is_generated, folder or "."].append(name)
    names = "\n".join(f"{folder}/: {', '.join(inside)}" for (_, folder), inside in folders.items())
    if len(names) > LONGEST_LIST:
        names = f"{names[:LONGEST_LIST]}\n[… too many to name. For all, run: git diff --name-status {base[:12]} HEAD]"
    how = f"Read them, or run: git diff {base[:12]} HEAD -- PATH"
    return f"\n[There is no room for {count(len(files), 'more changed file')}. {how}]\n{names}\n"
