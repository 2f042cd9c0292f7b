"""A project's tests as a change leaves them, and the edits that make a command run only some of them."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import PurePosixPath
from typing import Self

from depute.pipeline.diffs import file_kinds
from depute.pipeline.proof import inline
from depute.pipeline.proof.assertions import Assertions
from depute.pipeline.proof.cases import Case, cases_in
from depute.pipeline.proof.change import Change, read_sources
from depute.pipeline.proof.languages import language_of
from depute.pipeline.proof.syntax import Source, changed_lines, edited, find, replacing
from depute.pipeline.proof.variants import Variant
from depute.workspace.branches.branch import Branch

MOST_FILES = 1500
"""With more files of tests than this, only the changed ones are read, and the others always run."""


class Suite:
    """The tests of a project after a change, and which of them the change touched."""

    def __init__(self, change: Change, unchanged: Mapping[str, Source]) -> None:
        self._change = change
        self._sources = {**unchanged, **change.after}
        self._by_file = {path: self._cases_of(source) for path, source in self._sources.items()}
        self.cases = [case for cases in self._by_file.values() for case in cases]
        holders = (each for path, each in self._sources.items() if self._by_file[path] or self._is_test_file(path))
        self._assertions = Assertions(holders)

    @classmethod
    async def of(cls, branch: Branch, change: Change) -> Self:
        commit = change.snapshot.commit
        files = await branch.git.paths("ls-tree", "-r", "--name-only", commit)
        paths = [path for path in files if language_of(path) and file_kinds.is_test(path)]
        for kind, marker in inline.MARKERS.items():
            if any(path.endswith(kind.lstrip("*")) for path in change.after):
                found = await branch.git.try_run("grep", "-lzE", marker, commit, "--", kind)
                paths += [name.partition(":")[2] for name in found.stdout.split("\0") if name]
        unchanged = [path for path in paths if path not in change.statuses and not file_kinds.is_generated(path)]
        return cls(change, await read_sources(branch, commit, unchanged if len(unchanged) <= MOST_FILES else []))

    @cached_property
    def touched(self) -> list[Case]:
        """The tests that the change adds or alters. One that has only moved to another file is neither."""
        old = {(case.names, case.code) for case in self._old_cases}
        return [
            case for path in self._change.after for case in self._by_file[path] if (case.names, case.code) not in old
        ]

    @cached_property
    def altered(self) -> list[str]:
        """The ids of the old tests that the change alters or removes."""
        new = {(case.names, case.code) for path in self._change.after for case in self._by_file[path]}
        return [case.id for case in self._old_cases if (case.names, case.code) not in new]

    def has_assertion(self, case: Case) -> bool:
        """Whether a test asserts anything. What was added to an old test counts only if an assertion follows it."""
        return self._assertions.has_assertion(case, self._first_changed_line(case))

    def needs_the_change(self, case: Case) -> bool:
        """Whether it is an inline test of code that the base lacks, so that the control run has no place for it."""
        path = case.source.path
        if path not in self._change.withheld:
            return False
        if (before := self._change.before.get(path)) is None:
            return True
        return case.node is None and all(doc.owner != case.names for doc in inline.documentation(before))

    def only(self, cases: Collection[Case]) -> Variant:
        """The suite with every other test switched off, or with its file taken away."""
        kept = {case.source.path for case in cases}
        removed = [path for path, found in self._by_file.items() if found and path not in kept and self._can_go(path)]
        return self.without(case for case in self.cases if case not in cases) + Variant(removed=frozenset(removed))

    def all_but(self, cases: Collection[Case]) -> Variant:
        """A variant without these tests.

        A file with no other touched test goes back to its old text, imports included.
        """
        worthwhile = {case.source.path for case in self.touched if case not in cases}
        idle = {case.source.path for case in self.touched} | set(filter(self._changes_only_imports, self._change.tests))
        reverted = idle.intersection(self._change.tests) - worthwhile
        return self.without(cases) + Variant(reverted=frozenset(reverted))

    def without(self, cases: Iterable[Case]) -> Variant:
        return Variant(tuple((case.source, case.switch_off) for case in cases))

    def failing_before_assertion(self, cases: Iterable[Case]) -> dict[Case, Variant]:
        """For each test that has a place for it, the edit that makes it fail just before its assertion."""
        edits = {case: self._assertions.fail_before_assertion(case, self._first_changed_line(case)) for case in cases}
        return {case: Variant(((case.source, edit),)) for case, edit in edits.items() if edit}

    def ending_before_assertion(self, case: Case) -> Variant:
        """The edit that ends a test just before its assertion, if it has a place for one."""
        edit = self._assertions.end_before_assertion(case, self._first_changed_line(case))
        return Variant(((case.source, edit),)) if edit else Variant()

    @cached_property
    def _old_cases(self) -> list[Case]:
        return [case for source in self._change.before.values() for case in self._cases_of(source)]

    @cached_property
    def _imported(self) -> set[str]:
        """Every word on a line that may load another file."""
        texts = (source.text for source in self._sources.values())
        lines = (line for text in texts for line in re.findall(r"(?m)^.*\b(?:import|require\w*|from)\b.*", text))
        return {word for line in lines for word in re.findall(r"[\w-]+(?:\.(?:test|spec))?", line)}

    def _cases_of(self, source: Source) -> list[Case]:
        return cases_in(source, is_test_file=self._is_test_file(source.path))

    def _is_test_file(self, path: str) -> bool:
        return path in self._change.tests if path in self._change.statuses else file_kinds.is_test(path)

    def _can_go(self, path: str) -> bool:
        stem = PurePosixPath(path).stem
        is_shared = stem in ("__init__", "conftest") or stem in self._imported
        return self._sources[path].language.loads_files_apart and self._is_test_file(path) and not is_shared

    def _first_changed_line(self, case: Case) -> int:
        old = next((each for each in self._old_cases if each.id == case.id), None)
        if old is None or case not in self.touched:
            return 0
        return case.source.line_at(case.start) + min(changed_lines(old.text, case.text), default=0)

    def _changes_only_imports(self, path: str) -> bool:
        before, after = self._change.before.get(path), self._change.after.get(path)
        if not (before and after and self._by_file[path]):
            return False
        return _without_imports(before) == _without_imports(after)


async def missing_tests(branch: Branch, commit: str, ids: Collection[str]) -> list[str]:
    """Those of these tests that a commit lacks, skips, or has without an assertion."""
    if not ids:
        return []
    paths = sorted({name.partition("::")[0] for name in ids})
    gone = _missing_from((await read_sources(branch, commit, paths)).values(), ids)
    if gone:  # It may have moved, or assert through a helper in another file.
        files = await branch.git.paths("ls-tree", "-r", "--name-only", commit)
        others = [path for path in files if language_of(path) and file_kinds.is_test(path)]
        gone = _missing_from((await read_sources(branch, commit, [*paths, *others])).values(), gone)
    return gone


def _missing_from(sources: Collection[Source], ids: Collection[str]) -> list[str]:
    assertions, wanted = Assertions(sources), {key for name in ids for key in _keys(name)}
    cases = (case for source in sources for case in cases_in(source, is_test_file=True) if _keys(case.id) & wanted)
    present = {
        key for case in cases if not case.is_skipped and assertions.has_assertion(case) for key in _keys(case.id)
    }
    return [name for name in dict.fromkeys(ids) if not _keys(name) & present]


def _keys(test: str) -> set[tuple[str, str]]:
    """What is left of a test's id when it moves to another file, and when its class or suite is renamed."""
    path, _, names = test.partition("::")
    return {("", names), (path, names.rpartition("::")[2])}


def _without_imports(source: Source) -> list[str]:
    text = edited(source.text, map(replacing, [*source.comments, *find(source.root, source.language.imports)]))
    return [line for line in text.splitlines() if line.strip() and not re.search(r"\brequire\w*[( ]", line)]
