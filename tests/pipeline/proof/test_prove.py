"""`depute prove`, and through it the prover, on small Python projects."""

from pathlib import Path

import pytest

from support.calc import ADD, DOUBLE, GREEN, HALF_RED, MENDED, PYTEST, SOURCE, UNITTEST, suite
from support.proving import prove

pytestmark = pytest.mark.thorough

MUL = SOURCE + "\n\ndef mul(a, b):\n    return a * b\n"
CLAMP = SOURCE + "\n\ndef clamp(a, most):\n    if a > most:\n        return most\n    return a\n"


def test_a_test_that_fails_without_the_change_proves_it_and_is_named(project):
    found = prove(project, GREEN, {"calc.py": MENDED, "test_calc.py": suite(add=ADD, double=DOUBLE)}, expect=0)

    assert (found["proven"], found["tests"]) == (True, ["test_calc.py::Calc::test_double"])
    assert found["checks"] == [{"command": UNITTEST, "with": "passed", "without": "failed"}]
    assert [(each["kind"], each["outcome"]) for each in found["breaks"]] == [
        ("emptied", "noticed"),
        ("operator", "noticed"),
    ]
    assert project.git("status", "--porcelain") == "" and len(project.git("worktree", "list").splitlines()) == 1
    assert not (project.root / ".git" / "depute" / "journal.db").exists()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("calc.mul(2, 3)", "no assertion looks"),
        ("calc.mul(2, 3).real", "no assertion looks"),
        ("calc.mul(2, 3).real; self.assertTrue(True)", "no assertion looks"),
        ("assert callable(calc.mul)", "still passed with mul emptied"),
        ("assert hasattr(calc, 'mul')", "still passed with mul emptied"),
        ("assert calc.mul(2, 3) == 6 or calc", "still passed with mul emptied"),
        ("assert calc.add(1, 1) == 2", "did not fail without the change"),
        ("calc.mul(2, 3).real; return\n        assert calc.mul(2, 3) == 6", "no command runs"),
        ("calc.mul; self.skipTest('later')\n        assert calc.mul(2, 3) == 6", "no command runs"),
    ],
    ids=["call", "crash", "constant", "callable", "hasattr", "always", "old behaviour", "returns early", "skips"],
)
def test_a_hollow_test_proves_nothing(project, body, reason):
    found = prove(project, GREEN, {"calc.py": MUL, "test_mul.py": suite(mul=body)}, expect=1)

    assert (found["proven"], found["tests"]) == (False, [])
    assert reason in found["reason"]


def test_old_assertions_do_not_vouch_for_a_call_that_is_added_below_them(project):
    wider = SOURCE.replace("add(a, b)", "add(a, b, c=0)").replace("a + b", "a + b + c")
    tests = suite(add=f"{ADD}\n        calc.add(1, 2, 3)")

    assert "no assertion looks" in prove(project, GREEN, {"calc.py": wider, "test_calc.py": tests}, expect=1)["reason"]


@pytest.mark.parametrize("new_tests", [{}, {"mul": "mul(2, 3)"}], ids=["import alone", "hollow"])
def test_old_tests_that_cannot_load_without_the_change_do_not_prove_it(project, new_tests):
    tests = "from calc import mul\n" + suite(add=ADD, **new_tests)

    prove(project, GREEN, {"calc.py": MUL.replace("a + b", "b + a"), "test_calc.py": tests}, expect=1)


@pytest.mark.parametrize("check", [PYTEST, f"{PYTEST} -x", f"{UNITTEST} 2>/dev/null"], ids=["pytest", "-x", "silent"])
def test_tests_of_a_module_that_the_base_lacks_prove_it(project, check):
    tests = "from mul import mul\n" + suite(two="assert mul(2, 3) == 6", zero="assert mul(0, 3) == 0", idle="mul(1, 1)")
    found = prove(project, GREEN, {"mul.py": MUL, "test_mul.py": tests}, check=check, expect=0)

    assert found["tests"] == ["test_mul.py::Calc::test_two", "test_mul.py::Calc::test_zero"]
    assert found["hollow"] == ["test_mul.py::Calc::test_idle"]


def test_an_old_red_test_that_turns_green_proves_the_change_beside_one_that_stays_red(project):
    files = HALF_RED | {"test_other.py": suite(known="assert not calc")}

    assert prove(project, files, {"calc.py": MENDED}, expect=0)["tests"] == ["test_calc.py::Calc::test_double"]


def test_a_change_that_breaks_an_old_test_is_not_proven(project):
    change = {"calc.py": MENDED.replace("a + b", "a - b"), "test_new.py": suite(double=DOUBLE)}

    assert 'the check "test 1" failed' in prove(project, GREEN, change, expect=1)["reason"]


def test_a_new_row_of_test_data_proves_the_change(project):
    reads = "for line in open('tests/rows.txt'):\n            assert calc.double(int(line)) == 2 * int(line)"
    before = {"calc.py": SOURCE, "test_calc.py": suite(rows=reads), "tests/rows.txt": "0\n"}

    found = prove(project, before, {"calc.py": MENDED, "tests/rows.txt": "0\n4\n"}, expect=0)

    assert found["tests"] == ["test_calc.py::Calc::test_rows"]


def test_a_test_may_assert_through_a_helper_and_expect_nothing(project):
    finds = SOURCE + "\n\ndef find(items):\n    return next(iter(items), None)\n"
    helper = "def is_absent(value):\n    assert value is None\n"
    tests = "from test_base import is_absent\n" + suite(find="is_absent(calc.find([]))")

    prove(project, GREEN | {"test_base.py": helper}, {"calc.py": finds, "test_find.py": tests}, expect=0)


@pytest.mark.parametrize(
    ("old", "body", "code"),
    [
        ("items.clear()", "items = [1]; calc.show(items)\n        assert items == [1]", 0),
        ("1 / 0", "calc.show([1])\n        assert callable(calc.show)", 1),
    ],
    ids=["its assertion fails on the old code", "it only crashes there"],
)
def test_a_test_that_something_no_longer_happens_is_satisfied_by_an_empty_function(project, old, body, code):
    shows = SOURCE + "\n\ndef show(items):\n    print(items)\n"

    prove(project, {"calc.py": f"{shows}    {old}\n"}, {"calc.py": shows, "test_it.py": suite(it=body)}, expect=code)


def test_a_test_of_a_constant_does_not_prove_a_function_that_changed_too(project):
    change = {"calc.py": f"LIMIT = 9\n{MENDED}", "test_limit.py": suite(it="assert calc.LIMIT == 9")}

    assert "double emptied" in prove(project, GREEN, change, expect=1)["reason"]


def test_a_test_that_only_makes_an_object_is_hollow(project):
    cart = "class Cart:\n    def total(self):\n        raise NotImplementedError\n"

    prove(
        project, GREEN, {"cart.py": cart, "test_c.py": "from cart import Cart\n" + suite(it="assert Cart()")}, expect=1
    )


def test_a_new_parameter_that_is_compared_with_itself_is_not_proven(project):
    tests = suite(it="assert calc.add(1, 2, c=3) == calc.add(1, 2, c=3)")

    prove(project, GREEN, {"calc.py": SOURCE.replace("a, b)", "a, b, c=0)"), "test_c.py": tests}, expect=1)


def test_a_missing_fixture_is_not_what_makes_the_control_run_red(project):
    tests = suite(it="assert calc.double(int(open('fixtures/zero').read())) == 0")

    prove(project, GREEN, {"calc.py": MENDED, "test_c.py": tests, "fixtures/zero": "0"}, expect=1)


def test_a_manifest_can_be_the_change_and_a_product_file_can_be_named_like_a_test(project):
    tests = suite(it="assert 'scripts' in open('pyproject.toml').read()")
    prove(
        project, GREEN | {"pyproject.toml": ""}, {"pyproject.toml": "[project.scripts]", "test_c.py": tests}, expect=0
    )
    project.commit(
        {"tool_spec.py": MUL, "test_s.py": "import tool_spec\n" + suite(it="assert tool_spec.mul(2, 3) == 6")}
    )

    project.depute("prove", "HEAD~1", "--check", UNITTEST)


def test_a_setup_that_needs_the_sources_of_a_new_manifest_still_allows_a_control_run(project):
    change = {"mul/pyproject.toml": "", "mul/__init__.py": MUL}
    change["test_m.py"] = "import mul\n" + suite(it="assert mul.mul(2, 3) == 6")

    prove(project, GREEN, change, "--setup", "test ! -f mul/pyproject.toml || test -f mul/__init__.py", expect=0)


@pytest.mark.parametrize(("example", "code"), [("double(4)\n    8", 0), ("double(0)\n    0", 1), ("_ = double(4)", 1)])
def test_a_doctest_is_told_from_the_code_around_it(project, example, code):
    documented = MENDED.replace("double(a):\n", f'double(a):\n    """\n    >>> {example}\n    """\n')

    prove(project, GREEN, {"calc.py": documented}, check=f"{PYTEST} --doctest-modules", expect=code)


def test_tests_alone_or_a_comment_prove_nothing(project):
    change = {"calc.py": f"# Adds.\n{SOURCE}", "test_new.py": suite(more="assert calc.add(1, 1) == 2")}

    assert "changes no code" in prove(project, GREEN, change, expect=1)["reason"]


def test_a_file_as_windows_saves_it_is_proven_like_any_other(project):
    def saved(text):
        return b"\xef\xbb\xbf" + f"# é😀\n{text}".replace("\n", "\r\n").encode()

    change = {"calc.py": saved(MUL), "test_mul.py": saved(suite(mul="assert calc.mul(2, 3) == 6"))}

    assert {each["outcome"] for each in prove(project, GREEN, change, expect=0)["breaks"]} == {"noticed"}


def test_missed_breaks_are_shown_as_diffs_and_annotations_and_refuse_nothing(project):
    tests = suite(low="assert calc.clamp(1, 5) == 1")
    prove(
        project,
        GREEN,
        {"a,b/calc.py": "", "calc.py": CLAMP.replace("a > most", "a >\\\n most"), "test_c.py": tests},
        expect=0,
    )
    project.commit({"calc.py": CLAMP.replace("        return most", "        print(a % 2)\n        return most")})
    project.env["GITHUB_ACTIONS"] = "true"

    shown = project.depute("prove", "--check", UNITTEST).stdout

    assert "calc.py:11  missed: a dropped statement\n  - print(a % 2)\n  + pass\n" in shown
    assert (
        "::warning file=calc.py,line=11,title=No test notices a dropped statement::- print(a %25 2)%0A+ pass" in shown
    )
    assert "is proven." in shown


def test_a_break_that_hangs_or_does_not_load_counts_for_nothing(project):
    table = SOURCE + "\n\ndef squares():\n    return [0, 1, 4]\n\n\nFOUR = squares()[2]\n"

    found = prove(project, GREEN, {"calc.py": table, "test_four.py": suite(it="assert calc.FOUR == 4")}, expect=0)

    assert [each["outcome"] for each in found["breaks"]] == ["void"]


def test_when_time_runs_out_the_first_break_is_still_tried_and_the_rest_are_counted(project):
    limit = {"depute.toml": "[limits]\nproof_seconds = 0.001"}

    found = prove(
        project, GREEN | limit, {"calc.py": CLAMP, "test_c.py": suite(it="assert calc.clamp(9, 5) == 5")}, expect=0
    )

    assert ([each["kind"] for each in found["breaks"]], found["untried"]) == (["emptied"], 1)


@pytest.mark.parametrize(
    ("kind", "change", "reason"),
    [
        ("refactor", {"calc.py": SOURCE.replace("a + b", "b + a")}, ""),
        ("refactor", {"calc.py": MENDED.replace("a + b", "b + a")}, "still pass with double emptied"),
        ("refactor", {"calc.py": MENDED, "test_new.py": suite(double=DOUBLE)}, "it changes behaviour"),
        ("refactor", {"calc.py": SOURCE.replace("a + b", "b + a"), "test_calc.py": suite(sum=ADD)}, "as they are"),
        ("refactor", {"calc.py": f"LIMIT = 500\n{SOURCE}"}, "still pass with LIMIT emptied"),
        ("tests", {"test_new.py": suite(zero="assert calc.double(0) == 0")}, ""),
        ("tests", {"test_new.py": suite(zero="calc.double(0)")}, "no assertion looks"),
        ("tests", {"new_test_file.py": "", "test_new.py": suite(add=ADD)}, "it changes new_test_file.py"),
        ("tests", {"tests/test_far.py": suite(zero="assert calc.double(0) == 0")}, "no command runs"),
        ("prose", {"README.md": "Adds.\n", "calc.py": f'"""Sums."""\n# Two.\n{SOURCE}'}, ""),
        ("prose", {"README.md": "Adds.\n", "calc.py": MENDED}, "it changes calc.py"),
        ("prose", {"requirements.txt": "six\n"}, "it changes requirements.txt"),
    ],
)
def test_a_diff_is_held_to_its_kind(project, kind, change, reason):
    found = prove(project, GREEN, change, "--kind", kind, expect=1 if reason else 0)

    assert reason in found["reason"]


def test_the_default_range_starts_where_the_branch_left_its_base(project):
    fork = prove(project, GREEN, {"calc.py": MENDED, "test_new.py": suite(double=DOUBLE)}, expect=0)["base"]
    project.git("switch", "--quiet", "main")
    project.commit({"calc.py": MENDED})
    project.git("switch", "--quiet", "feature")
    project.write({"notes.txt": "unsaved"})
    Path(project.env["HOME"], ".gitconfig").write_text(
        "[user]\nuseConfigOnly = true\n"
    )  # As in CI, it has no identity.

    outcome = project.depute("prove", "--json", "--check", UNITTEST)

    assert (outcome.json["base"], "uncommitted changes are left out" in outcome.stderr) == (fork, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "no commit to prove"),
        (["nowhere..HEAD"], '"nowhere" is no commit'),
        (["--", "--all"], "is no commit"),
        (["HEAD~1"], "No checks were found"),
        (["HEAD~1", "--check", " "], "--check is empty"),
    ],
)
def test_bad_usage_is_named(project, arguments, words):
    project.commit({"a.txt": "a"})
    project.commit({"a.txt": "b"})

    assert words in project.depute("prove", *arguments, expect=2).stderr


def test_file_that_the_tests_rewrite_on_the_base_too_does_not_stop_the_proof(project):
    base = {**GREEN, "badge.svg": "old", "test_badge.py": "import pathlib\npathlib.Path('badge.svg').write_text('new')"}

    assert prove(project, base, {"calc.py": MENDED, "test_calc.py": suite(add=ADD, double=DOUBLE)}, expect=0)["proven"]
