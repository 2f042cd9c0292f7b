"""Replay real commits through `depute prove`: as written, with hollow tests, and without their code.

From each clone this takes the newest commits that
  - have one parent,
  - change source code, and add or change test code,
  - don't plainly add no behaviour: the subject doesn't say so, and the source differs in more than
    comments, layout, and Python's docstrings and annotations,
  - and pass the checks.
Whether a commit's tests fail on its parent plays no part in the choice. "Green on parent" counts the commits that are
rightly unproven as written, because their tests pass without their code.

A hollow variant is not applicable if it has no assertion to lose, or if it fails the checks. The clones are only read.
"""

import argparse
import ast
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import hollowing
from scratch import GIT_CONFIG, Repository, cleared_environment

from depute.evaluation import history
from depute.workspace.git import Git

VARIANTS = ("written", "hollow", "tests-only")
TARGETS = "Targets: at least 90% proven as written, at most 10% hollow, no tests-only, and a median under 20 s."
CHECK_SECONDS, PROOF_SECONDS = 120, 900

TOOLCHAIN_VARIABLES = ("RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "GOROOT", "GOCACHE", "GOMODCACHE")
OFFLINE = {"GOTOOLCHAIN": "local", "GOPROXY": "off", "CARGO_NET_OFFLINE": "true", "npm_config_update_notifier": "false"}

Outcome = Literal["proven", "unproven", "error", "not applicable", "ready"]


@dataclass(frozen=True)
class Result:
    project: str
    commit: str
    subject: str
    variant: str
    outcome: Outcome
    range: str = ""
    """What `depute prove` was given. `--keep` leaves a clone that has these commits."""
    report: dict[str, Any] = field(default_factory=dict)
    """The JSON that `depute prove` printed, or only a `reason` if there is none."""
    passes_on_parent: bool = False
    """For a commit that is unproven as written: whether a plain run of its tests is green without its code."""


def environment(home: Path) -> dict[str, str]:
    toolchains = {name: os.environ[name] for name in TOOLCHAIN_VARIABLES if name in os.environ}
    return {"RUSTUP_HOME": str(Path.home() / ".rustup"), **toolchains, **OFFLINE, **cleared_environment(home)}


def run_limited(clone: Repository, command: Sequence[str], seconds: int) -> subprocess.CompletedProcess[str]:
    """Run a command that may fail or hang. Its process group is ended after `seconds`."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, cwd=clone.root, env=clone.env, text=True, errors="replace", start_new_session=True, **pipes
    ) as process:
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            output, errors = "", f"It did not end in {seconds} s."
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def check_out(clone: Repository, commit: str) -> None:
    clone.run("git", "checkout", "--force", "--detach", commit)
    clone.run("git", "clean", "-ffdx")


@dataclass(frozen=True)
class Checks:
    commands: Sequence[str]
    setup: str | None
    cache: Path | None

    @cached_property
    def known(self) -> dict[str, dict[str, Any]]:
        """Earlier runs, by tree and commands."""
        return json.loads(self.cache.read_text()) if self.cache and self.cache.exists() else {}

    def run(self, clone: Repository, commit: str) -> dict[str, Any]:
        """Whether the checks are `green` at `commit`, their `seconds`, and the end of their `output`."""
        commands = [self.setup, *self.commands] if self.setup else self.commands
        key = "\n".join([clone.run("git", "rev-parse", f"{commit}^{{tree}}").strip(), *commands])
        if key not in self.known:
            check_out(clone, commit)
            started = time.perf_counter()
            for command in commands:
                done = run_limited(clone, ["bash", "-eo", "pipefail", "-c", command], CHECK_SECONDS)
                if done.returncode:
                    break
            seconds, output = time.perf_counter() - started, (done.stdout + done.stderr)[-2000:]
            self.known[key] = {"green": done.returncode == 0, "seconds": seconds, "output": output}
            if self.cache:
                self.cache.write_text(json.dumps(self.known, indent=1))
        return self.known[key]

    def options(self) -> list[str]:
        checks = [word for command in self.commands for word in ("--check", command)]
        return [*checks, "--setup", self.setup] if self.setup else checks


@dataclass(frozen=True)
class Commit(history.Commit):
    clone: Repository

    def read(self, revision: str, path: str) -> str:
        """The text of a file, which is empty if there is none."""
        command = ["git", "cat-file", "blob", f"{revision}:{path}"]
        done = subprocess.run(command, cwd=self.clone.root, env=self.clone.env, capture_output=True)
        return done.stdout.decode(errors="replace")

    def versions(self, path: str) -> tuple[str, str]:
        return self.read(self.parent, path), self.read(self.id, path)

    @property
    def sources(self) -> list[str]:
        code = (path for path in self.paths if hollowing.grammar_of(path))
        return [path for path in code if not hollowing.is_test_path(path) and not history.NOT_SOURCE.search(path)]

    def changes_code_and_tests(self) -> bool:
        if not any(len({code_of(path, text) for text in self.versions(path)}) == 2 for path in self.sources):
            return False
        tests = (path for path in self.paths if hollowing.is_test_path(path) or path.endswith(".rs"))
        return any(hollowing.changes_tests(path, *self.versions(path)) for path in tests)

    def adds_no_behaviour(self) -> bool:
        return self.says_it_adds_no_behaviour or all(
            len({syntax_of(path, text) for text in self.versions(path)}) == 1 for path in self.sources
        )


def code_of(path: str, text: str) -> str:
    """A source file without its inline tests."""
    return hollowing.split_rust(text)[0].strip() if path.endswith(".rs") else text


def syntax_of(path: str, text: str) -> str:
    """A source file without what can't affect its behaviour."""
    if path.endswith(".py"):
        with suppress(SyntaxError):
            return ast.dump(WithoutNotes().visit(ast.parse(text)))
    return " ".join(hollowing.tokens(hollowing.parse(code_of(path, text), hollowing.grammar_of(path))))


class WithoutNotes(ast.NodeTransformer):
    """Drops docstrings and annotations."""

    def visit(self, node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Expr(value=ast.Constant()):
                return None
            case ast.AnnAssign(target=target, value=value) if value:
                node = ast.Assign([target], value)
            case ast.arg() | ast.AnnAssign():
                node.annotation = None
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                node.returns = None
        return self.generic_visit(node)


def commits_of(clone: Repository, *revisions: str) -> Iterator[Commit]:
    for each in history.commits(Git(clone.root, clone.env), *revisions):
        yield Commit(each.git, each.id, each.parent, each.subject, clone)


def choose(clone: Repository, tip: str, checks: Checks, count: int) -> list[Commit]:
    """The newest `count` commits that fit the rule at the top of this file."""
    chosen, left_out = [], Counter[str]()
    for commit in commits_of(clone, tip):
        if not commit.changes_code_and_tests():
            continue
        if commit.adds_no_behaviour():
            why = "no behaviour"
        elif not checks.run(clone, commit.id)["green"]:
            why = "red"
        else:
            chosen.append(commit)
            if len(chosen) == count:
                break
            continue
        left_out[why] += 1
        print(f"  {commit.id[:8]}  left out, {why}: {commit.subject[:80]}")
    print(f"  {len(chosen)} commits; left out {left_out['no behaviour']} with no behaviour and {left_out['red']} red")
    return chosen


def record(commit: Commit, variant: str, files: Mapping[str, str]) -> str:
    """Write `files`, and commit the clone's tree on the parent of `commit`, as the branch VARIANT/COMMIT."""
    clone = commit.clone
    for path, text in files.items():
        (clone.root / path).parent.mkdir(parents=True, exist_ok=True)
        (clone.root / path).write_bytes(text.encode())
        clone.run("git", "add", "--force", "--", path)
    tree = clone.run("git", "write-tree").strip()
    made = clone.run("git", "commit-tree", tree, "-p", commit.parent, "-m", commit.subject).strip()
    clone.run("git", "branch", "--force", f"{variant}/{commit.id[:8]}", made)
    return made


def hollow_variant(commit: Commit) -> str | None:
    """None if there is no assertion to take out."""
    check_out(commit.clone, commit.id)
    tracked = commit.clone.run("git", "ls-files", "-z").split("\0")
    code = [path for path in tracked if hollowing.grammar_of(path)]
    wanted = [path for path in code if hollowing.is_test_path(path) or path in commit.paths or path.endswith(".rs")]
    before = {path: commit.read(commit.parent, path) for path in commit.paths}
    files = hollowing.hollow(before, {path: commit.read(commit.id, path) for path in wanted})
    return record(commit, "hollow", files) if files else None


def tests_only_variant(commit: Commit) -> str:
    """The parent, with the commit's test files and inline tests. Doctests go with the code that they describe."""
    check_out(commit.clone, commit.parent)
    if tests := [path for path in commit.paths if hollowing.is_test_path(path)]:
        commit.clone.run("git", "restore", "--source", commit.id, "--staged", "--worktree", "--", *tests)
    files = {}
    for path in commit.sources:
        if path.endswith(".rs"):
            (old_code, old_tests), (_, new_tests) = map(hollowing.split_rust, commit.versions(path))
            if new_tests != old_tests:
                files[path] = f"{old_code.rstrip()}\n\n{new_tests}\n"
    return record(commit, "tests-only", files)


def prove(clone: Repository, commits: str, checks: Checks) -> tuple[Outcome, dict[str, Any]]:
    done = run_limited(clone, ["depute", "prove", commits, "--json", *checks.options()], PROOF_SECONDS)
    with suppress(ValueError, KeyError):
        report = json.loads(done.stdout)
        if done.returncode == (0 if report["proven"] else 1):
            return "proven" if report["proven"] else "unproven", report
    return "error", {"reason": f"Exit {done.returncode}: {(done.stdout + done.stderr)[-4000:]}"}


def replay(commit: Commit, variant: str, checks: Checks, *, dry_run: bool) -> Result:
    clone = commit.clone
    about = (clone.root.name, commit.id, commit.subject, variant)
    makers = {"hollow": hollow_variant, "tests-only": tests_only_variant}
    head = makers[variant](commit) if variant in makers else commit.id
    if head is None:
        return Result(*about, "not applicable", report={"reason": "There is no assertion to take out."})
    commits = f"{commit.parent}..{head}"
    if variant != "tests-only" and not (run := checks.run(clone, head))["green"]:
        return Result(*about, "not applicable", commits, {"reason": f"The checks fail:\n{run['output']}"})
    if dry_run:
        return Result(*about, "ready", commits)
    check_out(clone, head)
    outcome, report = prove(clone, commits, checks)
    is_missed = variant == "written" and outcome == "unproven"
    return Result(
        *about, outcome, commits, report, is_missed and checks.run(clone, tests_only_variant(commit))["green"]
    )


def describe(result: Result) -> str:
    """A miss is in capitals."""
    wrong = "unproven" if result.variant == "written" else "proven"
    outcome = result.outcome.upper() if result.outcome in {wrong, "error"} else result.outcome
    seconds = f" {result.report['seconds']['proof']:.0f} s" if "seconds" in result.report else ""
    return f"{result.variant} {outcome}{seconds}".ljust(len(result.variant) + 15)


def table_row(name: str, results: list[Result]) -> list[str]:
    def share(variant: str) -> str:
        # An error is no catch, so it is counted in a column of its own.
        judged = [r.outcome for r in results if r.variant == variant and r.outcome in {"proven", "unproven"}]
        proven = judged.count("proven")
        return f"{proven}/{len(judged)} ({proven / len(judged):.0%})" if judged else "-"

    seconds = [r.report["seconds"]["proof"] for r in results if r.variant == "written" and "seconds" in r.report]
    outcomes = Counter(result.outcome for result in results)
    median = f"{statistics.median(seconds):.1f} s" if seconds else "-"
    untested = str(sum(result.passes_on_parent for result in results))
    return [
        name,
        share("written"),
        untested,
        share("hollow"),
        share("tests-only"),
        median,
        str(outcomes["not applicable"]),
        str(outcomes["error"]),
    ]


def print_table(results: list[Result]) -> None:
    rows = [
        [
            "project",
            "proven as written",
            "green on parent",
            "hollow",
            "tests only",
            "median proof",
            "not applicable",
            "errors",
        ]
    ]
    for project in dict.fromkeys(result.project for result in results):
        rows.append(table_row(project, [result for result in results if result.project == project]))
    rows.append(table_row("all", results))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    print(TARGETS)


def replay_clone(source: Path, home: Path, checks: Checks, options: argparse.Namespace) -> Iterator[Result]:
    env = environment(home)
    original = Repository(source, env)
    clone = Repository((options.keep or home).resolve() / source.name, env)
    if clone.root == source:
        sys.exit(f"--keep would overwrite {source}. Give another folder.")
    if not clone.root.exists():
        original.run("git", "clone", "--no-hardlinks", ".", str(clone.root))
    elif Path(clone.run("git", "remote", "get-url", "origin").strip()).resolve() != source:
        sys.exit(f"{clone.root} is not a clone of {source}. Give --keep another folder.")
    clone.run("git", "fetch", "origin", "HEAD")
    print(source.name)
    if options.commit:
        commits = list(commits_of(clone, "--no-walk", "--ignore-missing", *options.commit))
    else:
        commits = choose(clone, "FETCH_HEAD", checks, options.commits)
    for commit in commits:
        results = [replay(commit, variant, checks, dry_run=options.dry_run) for variant in options.variant or VARIANTS]
        print(f"  {commit.id[:8]}  {'  '.join(map(describe, results))}  {commit.subject[:60]}", flush=True)
        yield from results


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("clones", nargs="*", type=Path, help="local clones; with none, print the table of the --results file")
    add("--check", action="append", default=[], metavar="COMMAND", help="the project's tests; may be repeated")
    add("--setup", metavar="COMMAND", help="makes a fresh worktree ready for the checks")
    add("--commits", type=int, default=8, metavar="N", help="how many commits to choose from each clone (default 8)")
    add("--commit", action="append", metavar="ID", help="replay this commit, and choose none; may be repeated")
    add("--variant", action="append", choices=VARIANTS, help="run only this variant; may be repeated")
    add("--results", type=Path, metavar="FILE", help="keep every report in this JSON file, with those that it has")
    add("--cache", type=Path, metavar="FILE", help="remember in this file which trees pass the checks")
    add(
        "--keep", type=Path, metavar="FOLDER", help="work in clones in this folder, and leave a branch for each variant"
    )
    add("--dry-run", action="store_true", help="choose the commits and make the variants, without running depute")
    options = parser.parse_args()
    if options.clones and not options.check:
        parser.error("give the project's tests with --check")
    if not options.clones and not (options.results and options.results.exists()):
        parser.error("give a clone, or a --results file of an earlier run")
    return options


def main() -> None:
    options = arguments()
    checks = Checks(options.check, options.setup, options.cache)
    earlier = json.loads(options.results.read_text()) if options.results and options.results.exists() else []
    saved = {(row["project"], row["commit"], row["variant"]): Result(**row) for row in earlier}
    results = []
    with tempfile.TemporaryDirectory(prefix="depute-benchmark-") as folder:
        Path(folder, ".gitconfig").write_text(GIT_CONFIG)
        for source in options.clones:
            for result in replay_clone(source.resolve(), Path(folder), checks, options):
                results.append(result)
                if options.results and not options.dry_run:
                    saved[result.project, result.commit, result.variant] = result
                    options.results.write_text(json.dumps([asdict(row) for row in saved.values()], indent=1))
    if not options.dry_run:
        print_table(results if options.clones else list(saved.values()))


if __name__ == "__main__":
    main()
