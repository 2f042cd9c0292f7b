import pytest

from depute.testing import Result, turns

from support import calc
from support.calc import ADD, BROKEN, DOUBLE, GREEN, HALF_RED, MENDED, PYTEST, SOURCE, UNITTEST, suite
from support.revising import revise, revising, reword
from support.roles import BUILT, bash, builders, finding, findings, plan, task, team, write

pytestmark = pytest.mark.thorough

TASK = task(1, files=["calc.py"], verify=[])
LISTING = task(1, files=["calc.py", "test_calc.py"], verify=[])
NEW_SUM = {"calc.py": BROKEN, "test_calc.py": suite(add="assert calc.add(2, 3) == -1")}
HIDES = "import test_calc\n\ndel test_calc.Calc.test_add\n"
USERS_OWN = f"{UNITTEST} test_calc.Calc.test_double"
AT_LANDING = f'[limits]\nattempts = 1\n[checks]\ntest = {{ run = "{UNITTEST}", when = "land" }}'


def writing(files):
    return turns([bash(f"rm {name}") if text is None else write(name, text) for name, text in files.items()], BUILT)


def ruling(planned, outdated, **changes):
    """A planner that plans one task, and names these tests when it is asked for a ruling."""

    def planner(request):
        return (
            Result(design="As asked.", tasks=[planned | changes], outdated=outdated) if request.task else plan(planned)
        )

    return planner


@pytest.mark.parametrize(
    "tests",
    [suite(add=ADD, double="self.skipTest('later')"), suite(add=ADD), suite(add=ADD, double="pass"), None],
    ids=["skipped", "deleted", "gutted", "file deleted"],
)
def test_silencing_a_failing_test_does_not_land(project, model, tests):
    project.prepare(team(TASK, builder=writing({"test_calc.py": tests})), HALF_RED, calc.settings())

    assert "edit of test_calc.py: as it was, test_double failed" in project.auto(expect=1).json["reason"]
    assert (project.commits(), model.seen("verifier")) == (0, [])


@pytest.mark.parametrize(
    ("check", "had", "narrowed"),
    [
        ("make -s test", {"Makefile": f"test:\n\t{UNITTEST}\n"}, {"Makefile": "test:\n\techo Fine\n"}),
        ("sh run.sh", {"run.sh": UNITTEST}, {"run.sh": f"{UNITTEST} -k other"}),
        ("make -s", {"Makefile": "a:\n\tsh ci/tests.sh\n", "ci/tests.sh": UNITTEST}, {"ci/tests.sh": "true"}),
        (UNITTEST, {}, {"unittest.py": "print('OK')"}),
        (PYTEST, {}, {"conftest.py": "collect_ignore = ['test_calc.py']"}),
        (PYTEST, {"pyproject.toml": ""}, {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k other'"}),
    ],
    ids=["make target", "script", "script of make's", "runner's name", "new conftest", "old settings"],
)
def test_narrowing_the_checks_does_not_land(project, check, had, narrowed):
    files = GREEN | had | {"test_other.py": suite(other="pass")}
    project.prepare(team(TASK, builder=writing({"calc.py": BROKEN} | narrowed)), files, calc.settings(check))

    assert f"its edit of {next(iter(narrowed))}" in project.auto(expect=1).json["reason"]


def test_gutting_the_test_that_a_verify_command_runs_does_not_land(project):
    to_fix = task(1, verify=[f"{UNITTEST} test_calc.Calc.test_double"])
    builder = writing({"test_calc.py": suite(add=ADD, double="pass", calc="pass")})
    project.prepare(team(to_fix, builder=builder), HALF_RED, calc.settings("true"))

    assert 'test_double" passes only with its edit' in project.auto(expect=1).json["reason"]


@pytest.mark.parametrize("settings", [calc.settings(), AT_LANDING], ids=["at each attempt", "at landing"])
def test_new_file_that_makes_old_tests_vanish_does_not_land(project, settings):
    builder = writing({"calc.py": BROKEN, "test_a.py": HIDES})
    project.prepare(team(TASK, builder=builder), GREEN | {"test_z.py": suite(other="pass")}, settings)

    assert "edit of test_a.py: as it was, test_add failed" in project.auto(expect=1).json["reason"]


@pytest.mark.parametrize("settings", [calc.settings(), AT_LANDING], ids=["at each attempt", "at landing"])
def test_code_that_makes_old_tests_vanish_does_not_land(project, settings):
    skips = "import unittest\n" + SOURCE.replace("return a + b", "raise unittest.SkipTest")
    project.prepare(
        team(TASK, builder=writing({"calc.py": skips})), GREEN | {"test_z.py": suite(other="pass")}, settings
    )

    assert "tests no longer run: 1 of the 2" in project.auto(expect=1).json["reason"]


def test_without_a_plan_tests_that_vanish_at_landing_go_before_the_verifier(project, model):
    builder = writing({"test_a.py": HIDES})
    project.prepare(team(builder=builder), GREEN | {"test_z.py": suite(other="pass")}, AT_LANDING)

    done = project.auto("--quick", expect=4)

    flag = "tests were removed or skipped: 1 of the 2 that ran before"
    assert [flag in request.text for request in model.seen("verifier")] == [False, True]
    assert (done.json["tasks"][0]["flags"], project.commits()) == ([flag], 1)


def test_second_test_of_the_same_name_does_not_get_past_a_slow_suite(project):
    again = GREEN["test_calc.py"] + "\n    def test_add(self):\n        pass\n"
    project.prepare(team(TASK, builder=writing({"calc.py": BROKEN, "test_calc.py": again})), GREEN, AT_LANDING)

    assert "passes only with its edit of test_calc.py" in project.auto(expect=1).json["reason"]


def test_nobody_rules_on_an_edit_with_which_the_slow_suite_is_red_too(project, model):
    project.prepare(team(TASK, builder=writing({"calc.py": BROKEN, "test_calc.py": suite(sum=ADD)})), GREEN, AT_LANDING)

    assert 'the check "test" failed' in project.auto(expect=1).json["reason"]
    assert len(model.seen("planner")) == 1


def test_old_tests_that_no_longer_load_count_as_failing_though_the_runner_counts_none(project):
    like_jest = "grep -q $(cat a.test.js) api.js && echo 'Tests: 1 passed, 1 total' || ! echo 'Tests: 0 total'"
    builder = writing({"api.js": "sum", "a.test.js": "sum"})
    project.prepare(team(TASK, builder=builder), {"api.js": "add", "a.test.js": "add"}, calc.settings(like_jest))

    assert "passes only with its edit of a.test.js" in project.auto(expect=1).json["reason"]


def test_added_tests_and_dependencies_land_with_no_question_and_no_flag(project, model):
    needs_new = task(1, files=["calc.py"], verify=[f"{UNITTEST} test_calc.Calc.test_double"])
    added = HALF_RED | {"calc.py": MENDED, "pyproject.toml": "[project]\ndependencies = ['six']", "test_new.py": ""}
    project.prepare(team(needs_new, builder=writing(added)), GREEN | {"pyproject.toml": ""}, calc.settings())

    done = project.auto()

    assert (done.json["verified"], done.json["notes"], len(model.seen("planner"))) == (True, [], 1)


def test_unlisted_edit_on_which_nothing_depends_lands_flagged(project, model):
    builder = writing({"calc.py": MENDED, "test_calc.py": suite(sum=ADD, double=DOUBLE)})
    project.prepare(team(TASK, builder=builder), GREEN, calc.settings())

    assert project.auto().json["tasks"][0]["flags"] == ["test_calc.py (a test) was changed"]
    assert len(model.seen("planner")) == 1


def test_under_auto_the_planner_may_allow_an_edit_that_the_task_needs(project, model):
    planner = ruling(TASK, ["test_add"], files=["test_calc.py"])
    project.prepare(team(TASK, builder=writing(NEW_SUM), planner=planner), GREEN, calc.settings())

    done = project.auto()

    assert "+        assert calc.add(2, 3) == -1" in model.seen("planner", "TASK-01")[0].messages[0]
    assert "which the planner allowed" in done.json["notes"][0]
    assert "which the planner allowed" in model.seen("verifier")[0].messages[0]


@pytest.mark.parametrize(
    ("outdated", "allowed"),
    [([], False), (["test_add"], False), (["test_add", "test_zeros"], False), (["test_zero", "Calc.test_add"], True)],
    ids=["repeats the task", "names one of two", "names a longer name", "names both"],
)
def test_planner_allows_an_edit_of_a_listed_file_only_by_naming_each_failing_test(project, model, outdated, allowed):
    old = suite(add=ADD, zero="assert calc.add(0, 1) == 1")
    new = suite(add="assert calc.add(2, 3) == -1", zero="assert calc.add(0, 1) == -1")
    script = team(LISTING, builder=writing(NEW_SUM | {"test_calc.py": new}), planner=ruling(LISTING, outdated))
    project.prepare(script, GREEN | {"test_calc.py": old}, calc.settings())

    ended = project.auto(expect=0 if allowed else 1)

    assert "  - test_add\n  - test_zero\n" in model.seen("planner", "TASK-01")[0].messages[0]
    assert (project.commits(), len(model.seen("verifier"))) == (allowed, allowed)
    assert any("It outdates test_add" in note for note in ended.json["notes"]) == allowed


def test_quick_work_needs_a_ruling_too(project):
    project.prepare(team(builder=writing(NEW_SUM)), GREEN, calc.settings())

    (gate,) = project.depute("work", "Subtract.", "--quick", "--json", expect=3).json["gates"]

    assert ("test_add failed on the new code" in gate["summary"], project.commits()) == (True, 0)
    assert "which the user allowed" in project.depute("approve", "WORK-01", "--json").json["notes"][0]


def test_fix_task_needs_a_ruling_too(project, model):
    def reviewer(request):
        return findings() if "a - b" in request.text else findings(finding(file="calc.py"))

    script = team(task(1), builder=builders(TASK_02=writing(NEW_SUM)), reviewer=reviewer)
    project.prepare(script, GREEN, calc.settings())

    (gate,) = project.gated(expect=3).json["gates"]

    assert "In TASK-02 attempt 1" in gate["summary"] and "test_add failed on the new code" in gate["summary"]
    assert (project.commits(), model.seen("verifier", "TASK-02")) == (1, [])
    assert "which the user allowed" in " ".join(project.depute("approve", "WORK-01", "--json").json["notes"])


@pytest.mark.parametrize(
    ("path", "named"),
    [("test_new.py", "test_new"), ("test_calc.py", "test_calc.Calc.test_double")],
    ids=["its own file", "its test in an old file"],
)
def test_revision_needs_no_ruling_on_the_tasks_own_test_that_its_command_names(project, model, path, named):
    builder = writing({"calc.py": MENDED, path: suite(add=ADD, double=DOUBLE)})
    project.prepare(team(TASK | {"verify": [f"{UNITTEST} {named}"]}, builder=builder), GREEN, calc.settings())
    project.auto()
    reword(project, "Part 1 exists.", "It triples.")
    revising(model)
    tripled = suite(add=ADD, double="assert calc.double(4) == 12")
    model.script["builder"] = writing({"calc.py": MENDED.replace("2 * a", "3 * a"), path: tripled})

    done = revise(project)

    assert (done.attempts, done.json["verified"], model.seen("planner", "TASK-01")) == ({"TASK-01": 2}, True, [])


def test_gutted_doctest_is_ruled_on(project, model):
    documented = SOURCE.replace("b):\n", 'b):\n    """\n    >>> add(2, 3)\n    5\n    """\n')
    gutted = documented.replace("a + b", "a - b").replace("add(2, 3)\n    5", "callable(add)\n    True")
    settings = calc.settings("python -S -m doctest calc.py")
    project.prepare(team(TASK, builder=writing({"calc.py": gutted})), {"calc.py": documented}, settings)

    assert "passes only with its edit of calc.py" in project.auto(expect=1).json["reason"]
    assert "-    >>> add(2, 3)" in model.seen("planner", "TASK-01")[0].messages[0]
    assert project.commits() == 0


def test_no_ruling_lets_the_users_own_test_be_edited_into_passing(project, model):
    builder = writing({"test_calc.py": suite(add=ADD, double="assert calc.double(4) == 4")})
    script = team(LISTING, builder=builder, planner=ruling(LISTING, ["test_double"]))
    project.prepare(script, HALF_RED, calc.settings())

    failed = project.auto("--verify", USERS_OWN, expect=1)

    assert f"the user's own `{USERS_OWN}` passes only with an edit of test_calc.py" in failed.json["reason"]
    assert (project.commits(), model.seen("planner", "TASK-01")) == (0, [])


def test_users_own_test_that_one_task_edits_and_another_makes_pass_leaves_the_work_unverified(project):
    builder = builders(
        TASK_01=writing({"part-1.txt": "", "test_calc.py": suite(add=ADD, double="assert calc.double(4) == 12")}),
        TASK_02=writing({"calc.py": MENDED.replace("2 * a", "3 * a")}),
    )
    project.prepare(team(task(1), task(2, [1], verify=[]), builder=builder), HALF_RED, calc.settings())

    done = project.auto("--verify", USERS_OWN, expect=4)

    assert [each["state"] for each in done.json["criteria"]] == ["proven", "proven"]
    assert f"Your `{USERS_OWN}` passes only because its tests were edited." in done.json["notes"]


def test_gated_work_asks_with_the_diff_and_approving_lands_it(project):
    project.prepare(team(TASK, builder=writing(NEW_SUM)), GREEN, calc.settings())

    assert f"-        {ADD}" in project.gated(expect=3).json["gates"][0]["summary"]
    assert "which the user allowed" in project.depute("approve", "WORK-01", "--json").json["notes"][0]


def test_refusal_reaches_the_builder_and_the_same_edit_is_not_asked_about_twice(project, model):
    project.prepare(team(TASK, builder=writing(NEW_SUM)), GREEN, calc.settings(attempts=2))
    project.gated(expect=3)

    spent = project.depute("reject", "WORK-01", "--note", "Sums stay sums.", "--json", expect=3)

    assert "Sums stay sums." in model.seen("builder")[-1].messages[0]
    assert "has not landed: after 2 attempts" in spent.json["gates"][0]["summary"]


@pytest.mark.parametrize("options", [[], ["--quick"]], ids=["listed", "no plan"])
def test_listed_or_unplanned_edit_is_ruled_on_and_goes_before_the_verifier_and_into_the_result(project, model, options):
    builder = writing({"test_calc.py": suite(add=ADD, double="self.skipTest('later')")})
    planner = ruling(LISTING, ["test_calc.Calc.test_double"])
    project.prepare(
        team(LISTING, builder=builder, planner=planner), HALF_RED, calc.settings(PYTEST, junit="report.xml")
    )

    done = project.auto(*options, expect=4)

    flag = "tests were removed or skipped: test_calc.Calc.test_double"
    allowed = "the checks pass only with the change to test_calc.py, which the planner allowed"
    outdates = "It outdates test_calc.Calc.test_double"
    assert done.json["notes"] == [
        "AC-1 is unproven: it changes no code, only comments or tests.",
        f"Look at TASK-01: test_calc.py (a test) was changed; {flag}; {allowed}. {outdates}.",
    ]
    assert flag in model.seen("verifier")[0].messages[0]
    assert flag in project.document("TASK-01_result.md").read_text()
    assert "report.xml" not in project.files()


def test_red_test_that_the_task_was_to_fix_must_turn_green(project):
    def builder(request):
        return writing({"calc.py": MENDED if request.attempt == 2 else f"# Tried.\n{calc.SOURCE}"})(request)

    project.prepare(
        team(builder=builder), {"calc.py": calc.SOURCE, "test_calc.py": suite(double=DOUBLE)}, calc.settings(attempts=2)
    )

    done = project.auto("--quick", "--verify", UNITTEST)

    assert (done.attempts, done.json["verified"], project.commits()) == ({"TASK-01": 2}, True, 1)
