"""The script of the demo's model.

It makes two mistakes on purpose: one attempt loses a cent, and another has a test that asserts nothing.
"""

from pathlib import Path

from depute.testing import Failure, Reply, Request, Result, Script, ToolCall, turns

FILES = Path(__file__).with_name("files")

REQUEST = "Let friends settle up: read a trip's expenses from a CSV file and print who owes what."

_CRITERIA = {
    "AC-1": "A CSV file of payer and amount is read into expenses, in whole cents.",
    "AC-2": "An amount is split into shares that add up to it exactly.",
    "AC-3": "Each person's balance is what they paid less their shares, and the balances add up to zero.",
    "AC-4": "`python settle.py FILE` prints what each person owes or gets back.",
}

# The module that each task writes, its title, and the tasks that it comes after.
_TASKS = {
    "TASK-01": ("reading", "Read expenses from CSV", []),
    "TASK-02": ("splitting", "Split an amount into shares", []),
    "TASK-03": ("balances", "Work out balances", ["TASK-02"]),
    "TASK-04": ("settle", "Add the settle command", ["TASK-01", "TASK-03"]),
}

_FIRST = "The first people in the list, one each"

# For each option of the decision: the code that splits an amount, and its result for 10.00 split three ways.
_SHARES = {
    _FIRST: ("[share + (n < odd) for n in range(people)]", [334, 333, 333]),
    "The last person pays them all": ("[share] * (people - 1) + [share + odd]", [333, 333, 334]),
}

_ODD_TEST = """
    def test_who_pays_the_odd_cent(self):
        self.assertEqual(split(1000, 3), {shares})
"""

_ODD_CENTS = ToolCall(
    "ask_decision",
    background="10.00 split three ways leaves a cent over. Who pays the odd cents?",
    options=list(_SHARES),
    recommended=1,
)


def script(python: str) -> Script:
    """Build the script for all of the demo's roles. `python` is the command with which the tasks run their tests."""
    requirement = Result(
        title="Settle up after a trip",
        summary="Friends who shared costs want to know who owes what. Every expense is shared by everyone who paid.",
        criteria=[{"id": name, "text": text} for name, text in _CRITERIA.items()],
        non_goals=["Other currencies", "Unequal shares"],
    )
    tasks = [
        {
            "id": name,
            "title": title,
            "description": f"Write {module}.py and its tests. {_CRITERIA[_criterion_of(name)]}",
            "depends_on": after,
            "files": [f"{module}.py", f"test_{module}.py"],
            "criteria": [_criterion_of(name)],
            "verify": [f"{python} -m unittest test_{module}"],
        }
        for name, (module, title, after) in _TASKS.items()
    ]
    plan = Result(design="One small module a step. Money is whole cents throughout, as in expenses.py.", tasks=tasks)
    return {
        "specifier": turns(ToolCall("Read", file_path="expenses.py"), requirement),
        "planner": turns(ToolCall("Glob", pattern="*.py"), plan),
        "builder": _builder,
        "verifier": _verifier,
        "reviewer": _reviewer,
    }


def _builder(request: Request) -> Reply:
    module, title, _ = _TASKS[request.task or ""]
    tests = _write(f"test_{module}.py")
    done = Result(what=f"{title}, in {module}.py.", why="It keeps to whole cents, so nothing is lost to rounding.")
    if "has landed before" in request.text:
        return _redo(request, module)
    if module == "reading" and request.attempt == 1:
        hollow = _write("test_reading.py", "test_reading_hollow.py")
        return turns(_write("reading.py"), hollow, done)(request)
    if module == "reading":
        return turns(ToolCall("Read", file_path="test_reading.py"), tests, done)(request)
    if module != "splitting":
        return turns(_write(f"{module}.py"), tests, done)(request)
    if request.attempt == 1:
        return turns(_ODD_CENTS, _write("splitting.py"), tests, done)(request)
    return turns(ToolCall("Read", file_path="splitting.py"), _split(_FIRST), done)(request)


def _redo(request: Request, module: str) -> Reply:
    """Reply as a builder that redoes a task after `depute overturn`. Only the options in `_SHARES` are supported."""
    read = ToolCall("Read", file_path=f"{module}.py")
    if module != "splitting":
        return turns(read, Result(what=f"{module}.py fits as it is.", why="It takes the shares as they come."))(request)
    chosen = next((option for option in _SHARES if f"Answer: {option}" in request.text), None)
    if chosen is None:
        return Failure(400, "the demo's script knows only the two options. Overturn it again with 1 or 2")
    test = (FILES / "written" / "test_splitting.py.txt").read_text() + _ODD_TEST.format(shares=_SHARES[chosen][1])
    tests = ToolCall("Write", file_path="test_splitting.py", content=test)
    return turns(read, [_split(chosen), tests], Result(what=f"{chosen}.", why="The user has said so."))(request)


def _split(option: str) -> ToolCall:
    start = (FILES / "written" / "splitting.py.txt").read_text().partition("    return")[0]
    body = f"    share, odd = divmod(cents, people)\n    return {_SHARES[option][0]}\n"
    return ToolCall("Write", file_path="splitting.py", content=start + body)


def _verifier(request: Request) -> Reply:
    task = request.task or ""
    tests = f"test_{_TASKS[task][0]}.py"
    met = {"id": _criterion_of(task), "met": True, "evidence": f"{tests} asserts it, and passed."}
    return turns(ToolCall("Read", file_path=tests), Result(verdict="pass", criteria=[met]))(request)


def _reviewer(request: Request) -> Reply:
    finding = {
        "severity": "low",
        "file": "settle.py",
        "line": 17,
        "summary": "With no argument, the command ends in a traceback.",
        "scenario": "`python settle.py` raises IndexError, where a usage line would help.",
    }
    return Result(findings=[] if request.domain == "security" else [finding])


def _criterion_of(task: str) -> str:
    return f"AC-{int(task[-2:])}"


def _write(name: str, source: str = "") -> ToolCall:
    return ToolCall("Write", file_path=name, content=(FILES / "written" / f"{source or name}.txt").read_text())
