"""A change, sorted into the code that is to be proven and the tests that are to prove it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from depute.pipeline.checks import guarded_files
from depute.pipeline.diffs import file_kinds
from depute.pipeline.proof import inline
from depute.pipeline.proof.cases import cases_in
from depute.pipeline.proof.languages import language_of
from depute.pipeline.proof.syntax import Source, parse
from depute.workspace.branches.branch import Branch, Snapshot


@dataclass(frozen=True)
class Change:
    """The files of a change, each classed as code, test or setting, with their parsed text before and after."""

    snapshot: Snapshot
    statuses: Mapping[str, str]
    """Git's letter for what happened to each path."""
    before: Mapping[str, Source]
    after: Mapping[str, Source]
    """The changed files after the change. Like `before`, this has only those that can be parsed."""
    scripts: frozenset[str]
    """The changed files that the checks execute."""

    @classmethod
    async def of(cls, branch: Branch, snapshot: Snapshot, checks: Sequence[str], own: Sequence[str]) -> Self:
        statuses = await branch.changes(snapshot.base, snapshot.commit)
        readable = [path for path in statuses if language_of(path) and not file_kinds.is_generated(path)]
        before, after = [await read_sources(branch, commit, readable) for commit in (snapshot.base, snapshot.commit)]
        scripts = await guarded_files.scripts(branch, snapshot.commit, statuses, checks, own)
        return cls(snapshot, statuses, before, after, frozenset(filter(guarded_files.is_named_like_a_check, scripts)))

    @cached_property
    def tests(self) -> list[str]:
        """The changed files that hold tests, or that only tests use."""
        return [path for path in self.statuses if path in self.scripts or self._is_test(path)]

    @cached_property
    def settings(self) -> list[str]:
        """The changed files that say how the project is installed and checked."""
        return [path for path in self.statuses if path not in self.tests and file_kinds.is_tooling(path)]

    @cached_property
    def commented(self) -> list[str]:
        """The files of code in which nothing changes but comments and inline tests."""
        return [path for path in self._others if path in self.after and self._has_same_code(path)]

    @cached_property
    def code(self) -> list[str]:
        """The files whose change can alter what the product does."""
        return [path for path in self._others if path not in self.commented and not file_kinds.is_prose(path)]

    @cached_property
    def withheld(self) -> list[str]:
        """The files that the control run has as they were.

        New settings and dependencies stay, because new tests may need them, unless they are all that there is to show.
        A new comment stays too, so that searching for it shows nothing, unless a test may be about it.
        """
        if self.tests:
            return self._others + ([] if self.code else list(filter(file_kinds.is_manifest, self.settings)))
        return [path for path in self._others if path not in self.commented] + ([] if self.code else self.settings)

    @cached_property
    def _others(self) -> list[str]:
        apart = {*self.tests, *self.settings}
        return [path for path in self.statuses if path not in apart]

    def _is_test(self, path: str) -> bool:
        if file_kinds.may_be_test(path) and (source := self.after.get(path)):
            return bool(cases_in(source, is_test_file=True))
        return file_kinds.is_test(path)

    def _has_same_code(self, path: str) -> bool:
        """Whether only comments differ. An empty file does not count, since its presence may be the change."""
        after, before = self.after[path], self.before.get(path)
        if before is None:
            return bool(after.text.strip()) and not _product_code(after)
        return before.text != after.text and _product_code(before) == _product_code(after)


async def read_sources(branch: Branch, commit: str, paths: Sequence[str]) -> dict[str, Source]:
    texts = await branch.read_all(commit, paths)
    return {path: source for path, text in texts.items() if (source := parse(path, text))}


def _product_code(source: Source) -> str:
    return source.code(without=inline.test_items(source))
