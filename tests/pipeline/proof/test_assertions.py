"""Which tests are found in a file, and which of them look at what the code does."""

import pytest

from depute.pipeline.proof.assertions import Assertions
from depute.pipeline.proof.cases import cases_in, named_by
from depute.pipeline.proof.syntax import edited, parse

FRAMES = {
    "py": "def check(x):\n    assert x\ndef call(x):\n    if x: raise ValueError\ndef test_it(self):\n    BODY\n",
    "ts": "function check(x: number) { expect(x).toBe(1) }\nit('works', async (t) => { BODY })",
    "go": "package p\nfunc check(t *testing.T) { t.Fatal() }\nfunc call(t *testing.T) { f() }\n"
    "func TestIt(t *testing.T) { BODY }",
    "rs": "macro_rules! check { ($x:expr) => { assert!($x) } }\n#[test]\nfn it() { BODY }",
}
LOOKING = {
    "py": [
        "assert f(1)",
        "self.assertEqual(f(1), 2)",
        "with pytest.raises(E): f(1)",
        "with self.assertRaises(E): f(1)",
        "mock.assert_called_once()",
        "check(f(1))",
        "if f(1): raise AssertionError",
        "assert False, 'not reached'",
        "warnings.simplefilter('error'); f(1)",
    ],
    "ts": [
        "expect(f(1)).toBe(2)",
        "await expect(f(1)).rejects.toThrow()",
        "expect(f(1)).to.be.true",
        "f(1).should.be.ok",
        "t.deepEqual(f(1), [2])",
        "assert(f(1))",
        "strictEqual(f(1), 2)",
        "check(f(1))",
    ],
    "go": ['if f() { t.Errorf("x") }', "assert.Equal(t, 1, f())", "check(t)", "other.Compare(t, f())"],
    "rs": ["assert_eq!(f(1), 2);", "check!(f(1));", "f(1).unwrap_err();", "if f(1) { panic!() }"],
}
HOLLOW = {
    "py": ["f(1)", "pass", "assert True", "self.assertEqual(1, 1)", "call(1)", "def fail(): raise E\n    f(g)"],
    "ts": ["f(1)", "expect(f(1))", "expect(true).toBe(true)", "f(1); t.end()", "t.pass()", "f(() => { throw e })"],
    "go": ["f()", "_ = f().Error()", "call(t)", "t.Log(f())"],
    "rs": ["f(1);", "f(1).unwrap();", 'f(1).expect("it");', "assert!(true);"],
}


def cases(suffix, text):
    return cases_in(parse(f"test_a.{suffix}", text), is_test_file=True)


@pytest.mark.parametrize(
    ("suffix", "body", "looks"),
    [(suffix, body, table is LOOKING) for table in (LOOKING, HOLLOW) for suffix in table for body in table[suffix]],
)
def test_assertions_are_told_from_calls(suffix, body, looks):
    (case,) = cases(suffix, FRAMES[suffix].replace("BODY", body))

    assert Assertions([case.source]).has_assertion(case) == looks


def test_a_runners_name_is_taken_for_the_test_that_it_resembles_most():
    found = cases(
        "js",
        """describe('a', () => { it('adds', f); it('adds twice', f); it.each(rows)('takes %s away', f) })
        describe('b', () => { it('adds', f) })""",
    )

    def ids(name):
        return [case.id.partition("::")[2] for case in named_by([name], found)]

    assert ids("b > adds") == ["b::adds"]
    assert ids("a adds twice") == ["a::adds twice"]
    assert ids("a > takes 3 away") == ["a::takes %s away"]
    assert ids("subtracts") == []


@pytest.mark.parametrize(
    ("test", "switched_off"),
    [
        ("it('a', () => {})", "it.skip('a', () => {})"),
        ("it.only('a', () => {})", "it.skip('a', () => {})"),
        ("test.each([1])('a', () => {})", "test.skip.each([1])('a', () => {})"),
        ("test.serial('a', () => {})", "test.serial.skip('a', () => {})"),
        ("test('a', t => { t.test('b', u => {}) })", "test('a', t => { t.test('b', { skip: true }, u => {}) })"),
    ],
)
def test_a_javascript_test_is_switched_off_as_its_runner_would_have_it(test, switched_off):
    assert edited(test, [case.switch_off for case in cases("js", test)]) == switched_off


@pytest.mark.parametrize(
    ("suffix", "text", "looks"),
    [
        ("js", "test('a', function (t) { t.test('b', function (inner) { inner['throws'](f) }) })", True),
        ("js", "test('a', function (t) { t.test('b', function (inner) { f(); inner.end() }) })", False),
        ("js", "it.each(rows)('a', (row) => { row.run() })", False),
        ("go", 'package p\nfunc TestA(check *testing.T) { if f() { check.Errorf("x") } }', True),
    ],
)
def test_the_runners_handle_may_have_any_name(suffix, text, looks):
    (case,) = cases(suffix, text)

    assert Assertions([case.source]).has_assertion(case) == looks
