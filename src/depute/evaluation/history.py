"""The commits of a repository's history, and which of them are worth replaying."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from depute.errors import UsageError
from depute.pipeline.diffs import file_kinds
from depute.pipeline.proof.languages import language_of
from depute.workspace.git import Git, readable

_NO_BEHAVIOUR = re.compile(
    r"\b(refactor\w*|lint\w*|reformat\w*|fmt|typos?|chores?|bump\w*|drop support|clean ?ups?|renam\w+|perf|performance"
    r"|pre-commit)\b|^\W*(format|style|release|v?\d+\.\d+\.\d+$)",
    re.IGNORECASE,
)
NOT_SOURCE = re.compile(
    r"(^|/)(docs?|examples?|bench\w*|performance|scripts|dist|fuzz)/|(^|/)(\.|setup\.py|noxfile\.py)|\.config\.\w+$"
)


@dataclass(frozen=True)
class Commit:
    """A commit that has one parent."""

    git: Git
    id: str
    parent: str
    subject: str

    @cached_property
    def paths(self) -> list[str]:
        listed = self.git.run_sync("diff", "--name-only", "--no-renames", "-z", self.parent, self.id)
        return listed.stdout.split("\0")[:-1]

    @property
    def message(self) -> str:
        return readable(self.git.run_sync("log", "-1", "--no-show-signature", "--format=%B", self.id).stdout).strip()

    @property
    def says_it_adds_no_behaviour(self) -> bool:
        return bool(_NO_BEHAVIOUR.search(self.subject))

    @property
    def may_change_code_and_tests(self) -> bool:
        """Whether the paths allow it. Rust keeps its tests in the files of its code."""
        tests = {path for path in self.paths if file_kinds.is_test(path)}
        code = [path for path in self.paths if path not in tests and language_of(path) and not NOT_SOURCE.search(path)]
        return bool(code) and (bool(tests) or any(path.endswith(".rs") for path in code))


def commits(git: Git, *revisions: str) -> Iterator[Commit]:
    """The commits that `git log` lists for these arguments, newest first, without merges and roots."""
    options = ("--min-parents=1", "--max-parents=1", "--no-show-signature", "--format=%H %P %s")
    log = git.run_sync("log", *options, *revisions, "--")
    if log.code:
        raise UsageError(f"git cannot list the commits: {log.complaint}")
    for line in log.stdout.split("\n")[:-1]:
        yield Commit(git, *readable(line).split(" ", 2))


def candidates(git: Git, named: list[str]) -> Iterator[Commit]:
    """The `named` commits. With none, those of HEAD that seem to add behaviour together with its tests."""
    if not named:
        wanted = (each for each in commits(git, "HEAD") if not each.says_it_adds_no_behaviour)
        return (each for each in wanted if each.may_change_code_and_tests)
    found = {}
    for name in named:
        if (commit := next(commits(git, "--no-walk", "--end-of-options", name), None)) is None:
            raise UsageError(f"{name} is a merge or has no parent. Give a commit with one parent.")
        found[commit.id] = commit
    return iter(found.values())
