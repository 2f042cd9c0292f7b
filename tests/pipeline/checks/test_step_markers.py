import asyncio
import sys

import pytest

from depute.config import Check, Settings
from depute.pipeline.checks.execute import run_traced
from depute.pipeline.checks.step_markers import Traced
from depute.workspace.processes.environment import Environment
from depute.workspace.processes.shell import Shell

PYTHON = f"{sys.executable} -S"
LINTER = "(echo E501; false)"

GREEN = [
    "seq 1000000 | grep -q 5",
    "yes | head -1",
    "seq 1000000 | cat | head -1 | grep -q 1",
    f"{PYTHON} -c 'for n in range(300000): print(n)' | grep -q 5",
    f"{PYTHON} -c 'while True: print(\"x\" * 9000)' | head -1",
    "echo y > f; (tail -f f & echo $! > pid; wait) | (grep -q y; kill $(until cat pid; do :; done))",
    "while echo y; do sleep 0.1; done | grep -q y",
    f"! {LINTER} | grep -q W291",
    f"if {LINTER} | grep -q E501; then true; else false; fi",
    "test $(ls missing 2>/dev/null | wc -l) = 0; n=$(ls missing 2>/dev/null | wc -l); true",
    "[ -f .env ] && . ./.env\ntrue",
    "command -v missing && missing\ntrue",
    "echo good > f; grep -q bad f && exit 1\ntrue",
    "echo good > f; grep -q bad f && { echo found; exit 1; }\ntrue",
    "for f in a b; do [ -f $f ] && cat $f; done; true",
    "for n in 1 2 3; do test $n = 2 && break; done; true",
    "false || true; false | cat || :; (false; true) || true",
    "false || echo optional; true",
    "set +e; false; true",
    "set +o pipefail; false | cat",
    "s=0; true || s=1; exit $s",
    "true; s=$?; rm missing; exit $s",
    "false; test $? = 1",
    "false; if [ $? = 1 ]; then true; fi",
    "false | cat; test ${PIPESTATUS[0]} = 1",
    "sleep 600 & pid=$!; true; kill $pid; wait $pid; true",
    "i=0; ((i++)); true",
    "has() { false; }; if has; then false; fi; true",
    "echo noise | grep -v noise | cat",
    "set -euo pipefail; ! false; [ -f x ] && false; echo é | grep -q é # a comment",
    "cat <<E | grep -q 'a | b'\na | b\nE\ntrue",
    "cat <<E | false || true\nx\nE\ntrue",
    "if true; then cat <<E; fi\nx\nE",
    "exec 3>&1 4>&2; true |\n  # a comment\n  cat",
    "echo a \\\n  b | cat\n",
]
RED = [
    "false | cat",
    "false 2>&1 | tail -3",
    "true && false 2>&1 | tail -3 && true",
    "false\ntrue",
    "false; echo exit $?",
    "false; exit 0",
    "false; exec true",
    "trap 'true' EXIT; false; true",
    f"{PYTHON} -c 'print(*range(300000), sep=chr(10)); exit(3)' | head -1",
    f"! {LINTER} | grep -q E501",
    f"{LINTER} | grep -q E501 && exit 1; true",
    "echo bad > f; ! grep bad f\ntrue",
    "cd missing && true\ntrue",
    "cd . && false\ntrue",
    "test -f missing && grep -q x missing\ntrue",
    "s=0; false || s=1; true; exit $s",
    "s=0; false | cat || s=1; exit $s",
    "false; true; s=$?; exit $s",
    "false | cat; s=$?; exit $s",
    "(false; true)",
    "{ false; true; } > log",
    "(test -f missing || exit 1); true",
    "for n in 1 2; do test $n = 2; done | cat",
    "if true; then false; true; fi",
    "if false; then true; else false | cat; fi",
    "case a in a) false; true;; esac",
    "check() { false; true; }; check",
    "set +e; false; set -e; false; true",
    "out=$(false); true",
    f"{PYTHON} - <<E\nexit(1)\nE\ntrue",
    f"{PYTHON} - <<E | cat\nexit(1)\nE",
    "false; if true; then cat <<E; fi\nx\nE",
    "true | (",
]


@pytest.fixture
def run(tmp_path, env):
    async def traced(command):
        with Shell(tmp_path, Environment.of(Settings())) as shell:
            return await run_traced(Check(run=command, timeout=timeout(command)), shell)

    def timeout(command):
        """A writer that never ends is read for a quarter of the time."""
        return 16 if command.startswith("while") else 600

    return lambda command: asyncio.run(traced(command))


@pytest.mark.parametrize("command", GREEN)
def test_command_that_deals_with_its_failures_is_green(run, command):
    done, trace = run(command)
    assert (done.code, trace.failure) == (0, None), done.output


@pytest.mark.parametrize("command", RED)
def test_failure_in_a_pipe_or_on_an_earlier_line_counts(run, command):
    done, trace = run(command)
    assert done.code or trace.failure


def test_clean_up_runs_and_the_output_is_the_commands_own(run, tmp_path):
    done, trace = run("echo one; (exit 7); s=$?; touch cleaned; echo two | cat; exit $s")

    assert (done.code, done.output, trace.failed) == (7, "one\ntwo\n", ["`(exit 7)`"])
    assert (tmp_path / "cleaned").exists()


@pytest.mark.parametrize(
    ("command", "unrun"),
    [
        ("false && mypy", ["`mypy`"]),
        ("set -e; false; mypy", ["`mypy`"]),
        ("false || exit 1; mypy", ["`mypy`"]),
        ("for n in 1 2; do false || exit; done", ["`for n in 1 2; do false || exit; done`"]),
        ("cd . && false", []),
        ("ls && false", []),
        ("false && echo done && rm -f log", []),
        ("false; ls", []),
        ("ls || mypy; [ -d web ] && tsc; if false; then mypy; fi; false", []),
    ],
)
def test_steps_that_a_failure_kept_from_running_are_named(run, command, unrun):
    assert run(command)[1].unrun == unrun


def test_single_command_runs_as_it_is():
    assert Traced.of("pytest -k 'a | b' 2>&1", 60).script == "pytest -k 'a | b' 2>&1"
