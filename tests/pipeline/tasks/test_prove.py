"""Proof in the pipeline. The verifier passes everything, so only proof can object."""

import pytest

from depute.testing import Result, turns

from support import calc
from support.calc import ADD, DOUBLE, GREEN, MENDED, SOURCE, UNITTEST, suite
from support.project import BRANCH
from support.roles import pass_all, plan, requirement, task, team, write

pytestmark = pytest.mark.thorough

MUL = "\n\ndef mul(a, b):\n    return a * b\n"
TIMES = "assert calc.mul(2, 3) == 6"
TASK = task(1, files=["calc.py"], verify=[])
BOTH = TASK | {"criteria": ["AC-1", "AC-2"]}
HONEST = {"calc.py": MENDED, "test_new.py": suite(double=DOUBLE)}
HOLLOW = {"calc.py": SOURCE + MUL, "test_new.py": suite(mul="calc.mul(2, 3)")}
TWO = {"calc.py": MENDED + MUL, "test_new.py": suite(double=DOUBLE, mul=TIMES)}


def writing(files, **said):
    return turns([write(*file) for file in files.items()], Result(what="Made it.", why="It was asked for.", **said))


def by_attempt(*builders):
    return lambda request: builders[min(request.attempt, len(builders)) - 1](request)


def states(outcome):
    return {each["id"]: each["state"] for each in outcome.json["criteria"]}


def test_a_hollow_test_goes_back_and_the_mended_one_is_named_everywhere(project, model):
    mended = writing({"test_new.py": suite(mul=TIMES)})
    project.prepare(team(TASK, builder=by_attempt(writing(HOLLOW), mended)), GREEN, calc.settings(attempts=3))

    done = project.auto()

    name = "test_new.py::Calc::test_mul"
    assert (done.attempts, done.json["verified"], done.json["criteria"][0]["tests"]) == ({"TASK-01": 2}, True, [name])
    assert f"AC-1: no assertion looks at the result in {name}" in model.seen("builder")[-1].messages[0]
    assert [f"AC-1 is proven by {name}" in request.text for request in model.seen("verifier")] == [True]
    assert f"AC-1 is proven by {name}" in project.document("TASK-01_result.md").read_text()
    assert f"Depute-Proof: AC-1 proven\nDepute-Test: AC-1 {name}" in project.git("log", "-1", "--format=%B", BRANCH)
    assert "AC-1 proven" in project.depute("status", "WORK-01").stdout
    assert name in project.depute("verify", "WORK-01", "--yes").stdout


def test_an_unproven_task_goes_back_once_and_then_lands_with_one_verdict_everywhere(project):
    project.prepare(team(TASK, builder=writing(HOLLOW)), GREEN, calc.settings(attempts=3))

    done = project.auto(expect=4)

    assert (done.attempts, done.json["state"], done.json["verified"]) == ({"TASK-01": 2}, "done", False)
    assert (states(done), done.json["tasks"][0]["verified"]) == ({"AC-1": "unproven"}, False)
    assert done.json["notes"][0].startswith("AC-1 is unproven: no assertion")
    assert "not verified" in project.depute("resume", "WORK-01", expect=4).stdout
    assert "AC-1 unproven" in project.depute("verify", "WORK-01", "--yes", expect=4).stdout


def test_the_last_attempt_is_not_sent_back_and_no_checks_exits_0(project):
    project.prepare(team(TASK, builder=writing(HOLLOW)), GREEN, calc.settings(attempts=1))

    assert project.auto(expect=4).tasks == {"TASK-01": "done"}
    assert project.auto("--no-checks").json["verified"] is False


@pytest.mark.parametrize("command", ["grep -q mul calc.py", "true"])
def test_a_comment_is_not_proven_by_a_command_that_finds_it(project, command):
    builder = writing({"calc.py": f"{SOURCE}# mul is to come.\n"})
    project.prepare(team(TASK | {"verify": [command]}, builder=builder), GREEN, calc.settings())

    assert "it changes no code" in project.auto(expect=4).json["notes"][0]


def test_a_command_that_only_finds_the_function_is_hollow(project):
    finds = TASK | {"verify": ["python -S -c 'from calc import mul'"]}
    project.prepare(team(finds, builder=writing({"calc.py": SOURCE + MUL})), GREEN, calc.settings())

    assert "still passed with mul emptied" in project.auto(expect=4).json["notes"][0]


def test_missed_breaks_go_to_the_verifier_and_the_result_and_refuse_nothing(project, model):
    project.prepare(team(TASK, builder=writing(HONEST | {"calc.py": MENDED + MUL})), GREEN, calc.settings())

    assert project.auto().json["notes"] == ["TASK-01's tests missed 1 break: calc.py:10 (mul emptied)."]
    assert "calc.py:10, mul emptied" in model.seen("verifier")[0].text


@pytest.mark.parametrize(
    ("planned", "tests", "wanted"),
    [
        ({}, {"AC-1": ["test_double"], "ac-2": "test_new.py::Calc::test_mul"}, ("proven", "proven")),
        ({}, {"AC-1": ["test_double", "test_mul"], "AC-2": ["test_double"]}, ("proven", "proven")),
        ({"verify": [f"{UNITTEST} -k double", f"{UNITTEST} -k mul"]}, {}, ("proven", "proven")),
        ({"verify": [f"{UNITTEST} -k mul", f"{UNITTEST} -k test_mul"]}, {}, ("proven", "unproven")),
        ({}, {"AC-1": ["test_mul"], "AC-2": ["test_mul"]}, ("proven", "unproven")),
        ({}, {"AC-1": ["test_mul"], "AC-2": ["test_add", "test_made_up"]}, ("proven", "unproven")),
        ({}, {}, ("unproven", "unproven")),
        ({"judged": ["AC-2"]}, {}, ("proven", "judged")),
        ({"unchanged": ["AC-2"]}, {"AC-2": ["test_add"]}, ("proven", "proven")),
        ({"unchanged": ["AC-2"]}, {"AC-2": ["test_double"]}, ("proven", "unproven")),
        ({"unchanged": ["AC-2"]}, {}, ("proven", "unproven")),
    ],
    ids=[
        *("named", "overlapping", "a command each", "two commands of one test", "shared", "old or made up", "unnamed"),
        *("judged", "unchanged", "not unchanged", "unchanged with no test"),
    ],
)
def test_each_criterion_needs_a_test_of_its_own(project, planned, tests, wanted):
    project.prepare(team(BOTH | planned, builder=writing(TWO, tests=tests)), GREEN, calc.settings())

    assert tuple(states(project.auto(expect=4 if "unproven" in wanted else 0)).values()) == wanted


@pytest.mark.parametrize(
    ("second", "planned", "state"),
    [
        ("assert double(0) == 0", {}, "unproven"),
        ("assert double(4) == 8", {}, "proven"),
        ("assert LIMIT == 9", {}, "proven"),
        ("assert double(0) == 0", {"unchanged": ["AC-2"]}, "proven"),
    ],
    ids=["old behaviour", "new behaviour", "a constant", "must not change"],
)
def test_tests_in_a_file_that_imports_a_new_name_are_told_apart(project, second, planned, state):
    tests = "from calc import LIMIT, double, mul\n" + suite(first="assert mul(2, 3) == 6", second=second)
    files = {"calc.py": f"LIMIT = 9\n{MENDED}{MUL}", "test_new.py": tests}
    builder = writing(files, tests={"AC-1": ["test_first"], "AC-2": ["test_second"]})
    project.prepare(team(BOTH | planned, builder=builder), GREEN, calc.settings())

    assert states(project.auto(expect=0 if state == "proven" else 4)) == {"AC-1": "proven", "AC-2": state}


def test_a_command_that_reads_a_document_does_not_prove_the_code(project):
    builder = writing(HOLLOW | {"README.md": "mul\n"})
    project.prepare(team(TASK | {"verify": ["grep -q mul README.md"]}, builder=builder), GREEN, calc.settings())

    assert states(project.auto(expect=4)) == {"AC-1": "unproven"}


def test_a_task_that_changes_nothing_is_not_proven_by_another_tasks_test(project):
    shared = {"verify": [f"{UNITTEST} test_new"]}
    project.prepare(team(TASK | shared, task(2, [1], **shared), builder=writing(HONEST)), GREEN, calc.settings())

    assert states(project.auto(expect=4)) == {"AC-1": "proven", "AC-2": "unproven"}


def test_a_ruling_covers_only_the_tests_that_it_named(project, model):
    before = {"calc.py": SOURCE, "test_calc.py": suite(add=ADD, double="assert calc.double(4) == 4")}
    first = writing({"calc.py": MENDED, "test_calc.py": suite(double=DOUBLE)})
    script = team(TASK, builder=by_attempt(first, writing({"calc.py": MENDED.replace("a + b", "a - b")})))
    ruling = Result(design="Outdated.", tasks=[TASK | {"files": ["test_calc.py"]}], outdated=["test_double"])
    script["planner"] = lambda request: ruling if request.task else plan(TASK)
    script["verifier"] = turns(Result(verdict="fail", criteria=[], feedback="Not yet."))
    project.prepare(script, before, calc.settings(attempts=2))

    assert "test_add" in project.auto(expect=1).json["reason"]
    assert len(model.seen("verifier")) == 1


def test_a_plan_that_leaves_everything_to_the_verifier_still_needs_a_test_for_code(project):
    project.prepare(team(TASK | {"judged": ["AC-1"]}, builder=writing({"calc.py": MENDED})), GREEN, calc.settings())

    assert states(project.auto(expect=4)) == {"AC-1": "unproven"}


def test_a_kind_shows_at_the_gate_and_the_builder_cannot_change_it(project):
    builder = writing({"calc.py": MENDED}, kind="refactor")
    project.prepare(team(TASK | {"kind": "Prose"}, builder=builder), GREEN, calc.settings())
    project.depute("work", "Add the parts.", expect=3)

    assert "kind: prose" in project.depute("approve", "WORK-01", expect=3).stdout
    assert "it is to be only prose, and it changes calc.py" in project.depute("approve", "WORK-01", expect=4).stdout


def test_under_quick_the_builder_says_the_kind_and_the_verifier_is_told(project, model):
    project.prepare(team(builder=writing({"README.md": "Adds.\n"}, kind="prose")), GREEN, calc.settings())

    assert states(project.auto("--quick")) == {"AC-1": "judged"}
    assert "The builder says that the change's kind is prose" in model.seen("verifier")[0].text
    assert "AC-1 judged" in project.depute("verify", "WORK-01", "--yes").stdout


@pytest.mark.parametrize(("incomplete", "code"), [("Negative numbers.", 4), ("None.", 0), ("n/a", 0)])
def test_work_that_its_builder_calls_incomplete_is_not_verified(project, model, incomplete, code):
    project.prepare(team(TASK, builder=writing(HONEST, incomplete=incomplete)), GREEN, calc.settings())

    project.auto(expect=code)

    assert ("What the builder left undone" in model.seen("verifier")[0].text) == bool(code)


def test_refused_files_do_not_pass_by_being_sent_again_and_the_next_verifier_hears_why(project, model):
    def verifier(request):
        return (
            Result(verdict="fail", criteria=[], feedback="Zero is wrong.")
            if request.attempt == 1
            else pass_all(request)
        )

    builder = by_attempt(writing(HONEST), writing(HONEST), writing({"calc.py": MENDED.replace("2 * a", "a * 2")}))
    project.prepare(team(TASK, builder=builder, verifier=verifier), GREEN, calc.settings(attempts=3))

    assert project.auto().attempts == {"TASK-01": 3}
    assert [(each.attempt, "Zero is wrong." in each.text) for each in model.seen("verifier")] == [(1, False), (3, True)]


def test_a_slow_suite_proves_what_no_other_check_can(project):
    settings = f'[checks]\ntest = {{ run = "{UNITTEST}", when = "land" }}'
    project.prepare(team(TASK, builder=writing(HONEST)), GREEN, settings)

    assert project.auto().json["criteria"][0]["tests"] == ["test_new.py::Calc::test_double"]
    assert "AC-1 holds" in project.depute("verify", "WORK-01", "--yes").stdout


def test_a_test_that_a_later_task_hollows_out_no_longer_proves_its_criterion(project):
    second = writing({"calc.py": MENDED + MUL, "test_new.py": suite(double="calc.double(4)", mul=TIMES)})

    def builder(request):
        return (writing(HONEST) if request.task == "TASK-01" else second)(request)

    project.prepare(team(TASK, task(2, [1], verify=[]), builder=builder), GREEN, calc.settings())

    assert states(project.auto(expect=4)) == {"AC-1": "unproven", "AC-2": "proven"}
    assert "Its tests are gone" in project.depute("verify", "WORK-01", "--yes", expect=1).stdout


def test_a_task_that_another_has_done_is_proven_by_its_own_command_and_leaves_evidence(project):
    def builder(request):
        return writing(TWO if request.task == "TASK-01" else {"calc.py": TWO["calc.py"]})(request)

    project.prepare(team(TASK, task(2, [1], verify=[f"{UNITTEST} -k mul"]), builder=builder), GREEN, calc.settings())

    assert project.auto().json["criteria"][1]["tests"] == ["test_new.py::Calc::test_mul"]
    assert "2 of 2 criteria hold" in project.depute("verify", "WORK-01", "--yes").stdout


@pytest.mark.parametrize("criteria", [["AC-2"], ["AC-1"]], ids=["its own", "shared"])
def test_verify_fails_for_a_criterion_whose_task_never_landed(project, criteria):
    failing = task(2, [1], criteria=criteria, verify=["false"])
    project.prepare(team(TASK, failing, builder=writing(HONEST)), GREEN, calc.settings())
    project.auto(expect=1)

    found = project.depute("verify", "WORK-01", "--yes", "--json", expect=1).json["criteria"]

    assert [each["id"] for each in found if each["state"] == "fails"] == criteria


@pytest.mark.parametrize("has_new_test", [True, False])
def test_a_reworded_criterion_is_not_proven_by_the_test_of_its_old_words(project, model, has_new_test):
    project.prepare(team(TASK, builder=writing(HONEST)), GREEN, calc.settings())
    project.auto()
    reworded = requirement(["AC-1"])
    reworded.fields["criteria"][0]["text"] = "Negative numbers are doubled too."
    tests = {"test_new.py": suite(double=DOUBLE, negative="assert calc.double(-1) == -2")} if has_new_test else HONEST
    model.script |= {"specifier": turns(reworded), "planner": turns(plan(TASK)), "builder": writing(tests)}

    done = project.depute(
        "revise", "WORK-01", "Negative ones too.", "--auto", "--json", expect=0 if has_new_test else 4
    )

    assert done.json["criteria"][0]["tests"] == (["test_new.py::Calc::test_negative"] if has_new_test else [])


def test_builders_and_reviewers_hear_which_checks_were_already_red(project, model):
    files = GREEN | {"test_old.py": suite(add=ADD, known="assert not calc")}
    project.prepare(team(TASK, builder=writing(HONEST), reviewer=turns(Result(findings=[]))), files, calc.settings())

    assert project.auto().json["verified"] is True
    for role in ("builder", "reviewer"):
        assert "test_known" in model.seen(role)[0].text.partition("already failing")[2]
