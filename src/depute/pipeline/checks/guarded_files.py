"""Finds a change's edits to guarded files: existing tests, and the files that say how checks are run."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from wcmatch import glob

from depute.pipeline.checks import manifest_settings
from depute.pipeline.diffs import file_kinds
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.git import readable

_EXECUTED = re.compile(
    r"(?:^|(?<=[;&|(])|\b(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|run)\s)(?=\s*(?:-\w\s+)*(?:\./)?([\w./-]+))", re.M
)
_MODULE = re.compile(r"\s-m\s+(\w+)")
_NAMED_LIKE_A_CHECK = re.compile(r"(?:^|[_.-])(?:run)?(?:tests?|checks?|lint|verify|repro|ci)(?:[_.-]|$)")

_IMPORT = re.compile(r"\s*(?:$|import\b|from \S+ import|use |.*\brequire\(|\"[\w./-]+\"$)")
_ALIAS = re.compile(r"\bas (\w+)")
_COMMENT = re.compile(r"\s*(?:#(?!\[)|//)")
_OPENS_A_TEST = re.compile(r"\s*(?:(?:async )?def (?:test|_)|class |func |fn |(?:test|it|describe)[.(])")
_DECORATES = re.compile(r"\s*(?:@|#\[)")
_DEFINED = re.compile(r"^([ \t]*)(?:async def|def|class) (\w+)", re.M)
_SILENCES = re.compile(
    r"(?i)skip|xfail|expectedFailure|\.(?:only|todo)\b|\bx(?:it|describe)\(|#\[ignore|autouse|exit\("
)
_TEST_NAME = re.compile(r"\b(?:def|class|func|fn) (\w+)|\b(?:test|it|describe)\(\s*['\"`](.+?)['\"`]")


@dataclass(frozen=True)
class Edit:
    """A change's edit of one guarded file."""

    path: str
    before: str | None
    after: str | None
    is_test: bool
    only_adds_tests: bool
    restored: str | None = None
    """The file's new text with its old tests or settings put back. None if the whole old file serves for that."""

    def adds_a_test_named_in(self, command: str) -> bool:
        before, after = (
            {"".join(name) for name in _TEST_NAME.findall(text or "")} for text in (self.before, self.after)
        )
        names = after - before - {"pytest", "unittest", "test", *PurePosixPath(self.path).with_suffix("").parts}
        return any(
            re.search(rf"(?<!\w){re.escape(name)}(?!\w)", command)
            for name in names
            if "test" in name.lower() or " " in name
        )

    def describe(self) -> str:
        done = "added" if self.before is None else "deleted" if self.after is None else "changed"
        what = "it defines checks" if not self.is_test else "it holds tests" if self.restored else "a test"
        return f"{readable(self.path)} ({what}) was {done}"


async def edits(branch: Branch, change: Snapshot, checks: Sequence[str], verify: Sequence[str]) -> list[Edit]:
    """The change's edits of guarded files. New test files and edits of dependencies are not included."""
    changed = await branch.changes(change.base, change.commit)
    executed = await scripts(branch, change.base, changed, checks, verify)
    found = []
    for path, status in changed.items():
        is_setting = path in executed or file_kinds.is_setting(path)
        is_test = not is_setting and status != "A" and file_kinds.is_test(path)
        if not (is_setting or is_test or manifest_settings.is_mixed(path)):
            continue
        before, after = [await branch.read(commit, path) for commit in (change.base, change.commit)]
        if (before or after) and not (
            manifest_settings.is_mixed(path) and manifest_settings.same_checks(path, before, after)
        ):
            adds = (
                is_test and after is not None and only_adds_tests(before or "", after, await branch.hunks(change, path))
            )
            found.append(
                Edit(path, before, after, is_test, adds, manifest_settings.with_old_checks(path, before, after))
            )
    return found


def lists(files: Iterable[str], path: str) -> bool:
    """Whether a plan's `files` name this path: as it is, by a folder or by a glob."""
    names = [PurePosixPath(name.strip()) for name in files if name.strip(" ./*")]
    exact = any(PurePosixPath(path).is_relative_to(name) for name in names)
    return exact or glob.globmatch(path, list(map(str, names)), flags=glob.GLOBSTAR | glob.DOTGLOB)


def is_named_like_a_check(path: str) -> bool:
    return bool(_NAMED_LIKE_A_CHECK.search(PurePosixPath(path).name))


async def scripts(
    branch: Branch, base: str, changed: Iterable[str], checks: Sequence[str], verify: Sequence[str]
) -> set[str]:
    """Files that the checks execute, or that would take a test runner's place."""
    commands = "\n".join(checks)
    modules = [*_MODULE.findall(commands), "pytest", "unittest"]
    shadows = {f"{module}{end}" for module in modules for end in (".py", "/__init__.py", "/__main__.py")}
    found = {*_EXECUTED.findall(commands), *shadows}
    named = filter(is_named_like_a_check, changed)
    if suspects := [path for path in named if not file_kinds.is_test(path)]:
        callers = [await branch.read(base, name) or "" for name in ("Makefile", "package.json", "tox.ini", "justfile")]
        mentions = "\n".join([*verify, *callers])
        found |= {path for path in suspects if path in mentions and await branch.read(base, path) is not None}
    return {path for path in found if not file_kinds.is_test(path)}


def only_adds_tests(before: str, after: str, hunks: Iterable[list[str]]) -> bool:
    """Guess whether an edit only adds tests, which saves a flag and a rerun of the slow checks. If in doubt, False."""
    return not _redefined(after) - _redefined(before) and all(_only_adds(hunk, before) for hunk in hunks)


def _only_adds(hunk: list[str], before: str) -> bool:
    removed, added = ([line[1:] for line in hunk if line.startswith(sign)] for sign in "-+")
    imports = "\n".join(filter(_IMPORT.match, added))
    # An import that gains a name shows as a line removed and a line added.
    if not all(map(_IMPORT.match, removed)) or _words("\n".join(removed)) - _words(imports):
        return False
    if (set(_ALIAS.findall(imports)) - set(_ALIAS.findall("\n".join(removed)))) & _words(before):
        return False
    code = [line for line in added if not (_IMPORT.match(line) or _COMMENT.match(line))]
    if not code:
        return True
    opens = any(map(_OPENS_A_TEST.match, code if _DECORATES.match(code[0]) else code[:1]))
    return opens and not any(map(_SILENCES.search, code))


def _redefined(source: str) -> Counter[str]:
    """The names that a Python file defines more than once. The second test of a name silently replaces the first."""
    names, holder = [], ""
    for indent, name in _DEFINED.findall(source):
        holder = holder if indent else name
        names.append(f"{holder}.{name}" if indent else name)
    return Counter(names) - Counter(set(names))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
