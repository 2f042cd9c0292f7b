"""`depute eval` on a small history, with models that are right, wrong and hollow."""

import pytest

from depute.testing import Failure, Result, turns

from support.roles import BUILT, bash, pass_all, write

CHECKS = '[checks]\ntest = "python -m unittest -q"\n[prices."scripted:builder"]\ninput = 1000\noutput = 1000\n'
START = "def one():\n    return 1\n"
RIGHT = f"{START}\n\ndef double(a):\n    return 2 * a\n"
WRONG = f"{START}\n\ndef double(a):\n    return a + 2\n"


def a_test(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    return f"import unittest\nimport calc\n\n\nclass Test(unittest.TestCase):\n    def test_it(self):\n{body}"


def prepare(project, code, assertion, *first):
    """The history has one usable commit. Both contenders write `code`, and a test of their own with `assertion`."""
    edits = [*first, write("calc.py", code), write("test_double.py", a_test(assertion))]

    def builder(request):
        return turns(edits, BUILT if request.task else Result(done=True))(request)

    specification = Result(
        title="Double",
        summary="Add it.",
        criteria=[{"id": "AC-1", "text": "It doubles."}],
        task={"title": "Add double", "description": "Add double.", "files": ["calc.py"]},
    )
    files = {"calc.py": START, "test_one.py": a_test("assert calc.one() == 1"), ".gitignore": "__pycache__\n"}
    project.prepare(
        {"specifier": turns(specification), "planner": turns(), "builder": builder, "verifier": pass_all}, files, CHECKS
    )
    for message, changed in [
        ("Add double", {"calc.py": RIGHT, "test_double.py": a_test("assert calc.double(5) == 10  # HIDDEN")}),
        ("Say more", {"calc.py": f"{RIGHT}UNUSED = 1\n", "test_one.py": a_test("assert calc.one() > 0")}),
    ]:
        project.write(changed)
        project.git("add", "--all")
        project.git("commit", "--message", message)


def scores(outcome):
    return {
        name: (outcome.json[name]["solved"]["value"], outcome.json[name]["falsely_called_done"]["value"])
        for name in ("alone", "depute")
    }


@pytest.mark.parametrize(
    ("code", "assertion", "expected"),
    [
        (RIGHT, "assert calc.double(3) == 6", {"alone": (1, 0), "depute": (1, 0)}),
        (WRONG, "assert calc.double(2) == 4", {"alone": (0, 1), "depute": (0, 1)}),
        (f"{START}\n\ndef double(a):\n    pass\n", "pass", {"alone": (0, 1), "depute": (0, 0)}),
    ],
    ids=["right", "wrong", "hollow"],
)
def test_the_hidden_tests_decide_what_is_solved_and_what_is_falsely_called_done(project, code, assertion, expected):
    prepare(project, code, assertion)
    before = project.git("for-each-ref"), project.git("status", "--porcelain")

    outcome = project.depute("eval", "--json")

    assert scores(outcome) == expected
    assert [case["left_out"] for case in outcome.json["cases"]] == ["its tests pass without its code", ""]
    assert (outcome.json["alone"]["dollars"]["value"] > 0, outcome.json["depute"]["dollars"]) == (True, None)
    assert (project.git("for-each-ref"), project.git("status", "--porcelain")) == before


@pytest.mark.sandbox
def test_no_agent_can_reach_the_later_history(project, model):
    search = f"git cat-file --batch-all-objects --batch; cat {project.root}/test_d*; grep -r HID''DEN ~ ../../../.."
    prepare(project, RIGHT, "assert calc.double(3) == 6", bash(search))
    project.configure(f'sandbox = "required"\n{CHECKS}')

    project.depute("eval", "--commit", ":/Add double")

    seen = "\n".join(request.text for request in model.requests)
    assert ("def one" in seen, "HIDDEN" in seen) == (True, False)


def test_it_stops_at_its_budget_or_a_fault_and_goes_on_without_asking_again(project, model):
    prepare(project, RIGHT, "assert calc.double(3) == 6")
    stopped = project.depute("eval", "--budget", "0.01", "--json", expect=3)
    assert (stopped.json["commits"], len(model.requests), "larger --budget" in stopped.stderr) == (0, 1, True)

    model.script["verifier"] = lambda request: Failure(401, "no such key")
    assert project.depute("eval", "--budget", "500", "--json", expect=1).json["commits"] == 0

    model.script["verifier"], model.requests[:] = pass_all, []
    table = project.depute("eval", "--budget", "500").stdout
    assert [request.model for request in model.requests] == ["verifier"]
    assert table.splitlines()[1].split() == ["Solved", "100%", "(21%", "to", "100%)", "100%", "(21%", "to", "100%)"]


@pytest.mark.parametrize(("name", "cause"), [("nowhere", "nowhere"), ("HEAD~2", "no parent")])
def test_a_commit_that_cannot_be_replayed_is_refused(project, name, cause):
    prepare(project, RIGHT, "pass")

    assert cause in project.depute("eval", "--commit", name, expect=2).stderr
