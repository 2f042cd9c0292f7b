"""Each case runs a real command on two commits, and compares the results."""

import asyncio
import sys
from dataclasses import replace

import pytest

from depute.config import Check
from depute.pipeline.checks.compare import compared
from depute.pipeline.checks.execute import execute

from support import pools
from support.calc import ADD, BROKEN, GREEN, HALF_RED, PYTEST, SOURCE, UNITTEST, suite

RUFF = f"{sys.executable} -m ruff"
UNLOADABLE = {"test_gpu.py": "import not_installed\n"}
TIDIED = {"calc.py": f"# Tidied.\n{SOURCE}"}
IMPORTS = {"a.py": "import os\nimport re\n"}


@pytest.fixture
def compare(project):
    async def run(check, commits):
        pool, results = pools.pool_of(project), []
        for commit in commits:
            async with pool.borrow("check", commit) as worktree:
                results.append(await execute(check, worktree, commit))
        return results

    def both(command, base, change, **options):
        commits = []
        for files in (base, change):
            project.write(files)
            project.git("add", "-A")
            project.git("commit", "--allow-empty", "-qm", "Change")
            commits.append(project.git("rev-parse", "HEAD").strip())
        before, now = asyncio.run(run(Check(run=command, **options), commits))
        return compared(now, before)

    return both


EXCUSED = {
    "same test": (UNITTEST, HALF_RED, TIDIED),
    "through a pipe": (f"cd . && {UNITTEST} 2>&1 | tail -50", HALF_RED, TIDIED),
    "with a later line that ran": (f"{UNITTEST}\nls", HALF_RED, TIDIED),
    "in a subshell, after a fallback": (f"ls missing || ls; (cd . && {UNITTEST})", HALF_RED, TIDIED),
    "make's last line": ("make test", {**HALF_RED, "Makefile": f"test:\n\tls\n\t{UNITTEST}\n"}, TIDIED),
    "lint, shifted and partly mended": (f"{RUFF} check -n --select F", IMPORTS, {"a.py": "\n\nimport re\n"}),
    "grep, shifted": ("! grep -n import $PWD/*.py /dev/null", IMPORTS, {"a.py": "\nimport os\nimport re\n"}),
    "empty suite": (PYTEST, {}, TIDIED),
}
REFUSED = {
    "new test": (UNITTEST, HALF_RED, {"calc.py": BROKEN}, "test_add"),
    "new load error": (UNITTEST, HALF_RED, UNLOADABLE, "test_gpu"),
    "new lint": (f"{RUFF} check -n --select F", IMPORTS, {"a.py": "import os\nimport sys\n"}, "a.py: F401"),
    "same lint again": ("! grep -Hn print *.py", {"a.py": "print(1)\n"}, {"a.py": "print(1)\n" * 2}, "a.py: print(1)"),
    "newly unformatted": (f"{RUFF} format -n --check", {"a.py": "a=1\n"}, {"b.py": "b=1\n"}, "b.py"),
    "another step": (f"{UNITTEST}; test ! -f new", HALF_RED, {"new": ""}, "test ! -f new"),
}
UNSURE = {
    "old load error": (UNITTEST, {**GREEN, **UNLOADABLE}, "test_gpu"),
    "old collection error": (PYTEST, {**GREEN, **UNLOADABLE}, "test_gpu.py did not load"),
    "stops at the first": (f"{UNITTEST} -f", HALF_RED, "stopped at a failure"),
    "no names": (f"{UNITTEST} 2>&1 | tail -3", HALF_RED, "does not name them"),
    "later step": (f"{UNITTEST} && mypy", HALF_RED, "before `mypy`"),
    "make's later line": ("make test", {**HALF_RED, "Makefile": f"test:\n\t{UNITTEST}\n\tmypy\n"}, "recipe for `test`"),
    "make's later goal": ("make all", {**HALF_RED, "Makefile": f"all: a b\na b:\n\t{UNITTEST}\n"}, "after `a`"),
    "two red steps": (f"{UNITTEST}; false", HALF_RED, "more than one"),
    "silent": ("false", {}, "names no failure"),
    "traceback": ("python -S -c 'assert 0'", {}, "crash"),
}


@pytest.mark.parametrize(("command", "base", "change"), EXCUSED.values(), ids=EXCUSED)
def test_old_failure_of_a_run_that_went_to_its_end_is_excused(compare, command, base, change):
    result = compare(command, base, change)
    assert (result.ok, result.red_before, result.unsure) == (False, True, "")


@pytest.mark.parametrize(("command", "base", "change", "name"), REFUSED.values(), ids=REFUSED)
def test_new_failure_beside_an_old_one_is_refused_by_name(compare, command, base, change, name):
    result = compare(command, base, change)
    assert (result.blocks_landing, [name in each for each in result.new_failures]) == (True, [True])


@pytest.mark.parametrize(("command", "base", "reason"), UNSURE.values(), ids=UNSURE)
def test_old_failure_that_could_hide_a_new_one_is_unsure(compare, command, base, reason):
    result = compare(command, base, TIDIED)
    assert (result.red_before, reason in result.unsure, reason in result.outcome) == (True, True, True)


def test_time_out_is_unsure_only_if_the_base_had_it_too(compare):
    old = compare("sleep 600", {}, {}, timeout=0.1)

    assert (old.red_before, "timed out" in old.unsure) == (True, True)
    assert compared(replace(old, red_before=False), replace(old, timed_out=False, exit_code=1)).blocks_landing


def test_step_that_the_base_never_reached_is_not_laid_to_the_change(compare):
    result = compare(f"ls new && {UNITTEST}", HALF_RED, {"new": ""})
    assert (result.red_before, result.unsure) == (True, "on the base it did not get this far")


def test_names_are_read_from_the_middle_of_a_long_output_that_is_not_stored(compare):
    result = compare(f"seq 20000; {UNITTEST}; seq 20000", HALF_RED, {"calc.py": BROKEN})

    assert (len(result.new_failures), "test_add" in result.output) == (1, False)
    assert len(repr(result)) < 50_000


def test_report_that_cannot_be_read_is_red_and_one_that_is_missing_is_named(compare):
    broken = compare("cp given r.xml", {"given": "<testsuites/>"}, {"given": "<testsu"}, junit="r.xml")
    missing = compare("true", {}, {}, junit="r.xml")

    assert (broken.blocks_landing, "its report r.xml can't be read: unclosed token" in broken.outcome) == (True, True)
    assert missing.outcome == "passed, and wrote no report at r.xml"


def test_failure_that_the_output_counts_is_red_despite_exit_0(compare):
    result = compare(f"{UNITTEST} || true", GREEN, {"test_calc.py": suite(add=ADD, new="assert 0")})
    assert (result.blocks_landing, result.ending) == (True, "exit 0, and 1 failure in its output")
