"""Proof in each language, with its real compiler and test runner."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.proving import prove

pytestmark = pytest.mark.slow

JUNIT = "/usr/share/java/junit4.jar:/usr/share/java/hamcrest-core.jar"


@dataclass
class Sample:
    """A project with `add`. The change adds `clamp`, and a test whose body is filled in."""

    check: str
    files: dict
    """In each, `CODE` and `TEST` stand where the change adds to it."""
    code: str
    test: str
    honest: str
    hollow: str
    vacuous: str
    name: str

    def project(self, body):
        code, test = (self.code, self.test.replace("BODY", body)) if body else ("", "")
        return {path: text.replace("CODE", code).replace("TEST", test) for path, text in self.files.items()}


SAMPLES = {
    "javascript": Sample(
        "node --test",
        {
            "calc.js": "exports.add = (a, b) => a + b\nCODE",
            "calc.test.js": "const { test } = require('node:test')\nconst assert = require('node:assert')\n"
            "const calc = require('./calc')\ntest('adds', () => assert.equal(calc.add(2, 3), 5))\nTEST",
        },
        "exports.clamp = function (a, most) {\n  if (a > most) return most\n  return a\n}\n",
        "test('clamps a number', () => {\n  BODY\n})\n",
        "assert.equal(calc.clamp(9, 5), 5)",
        "calc.clamp(9, 5).toFixed()",
        "assert.ok(calc.clamp)",
        "calc.test.js::clamps a number",
    ),
    "go": Sample(
        "go test ./...",
        {
            "go.mod": "module example.test/calc\n\ngo 1.19\n",
            "calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\nCODE",
            "calc_test.go": 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n'
            '\tif Add(2, 3) != 5 {\n\t\tt.Fatal("wrong")\n\t}\n}\nTEST',
        },
        "\nfunc Clamp(a, most int) (int, error) {\n\tif a > most {\n\t\treturn most, nil\n\t}\n\treturn a, nil\n}\n",
        "\nfunc TestClamp(t *testing.T) {\n\tgot, _ := Clamp(9, 5)\n\tBODY\n}\n",
        'if got != 5 {\n\t\tt.Errorf("got %d", got)\n\t}',
        "_ = 1 / got",
        'if got < 0 {\n\t\tt.Errorf("got %d", got)\n\t}',
        "calc_test.go::TestClamp",
    ),
    "rust": Sample(
        "cargo test --offline",
        {
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub fn add(a: u8, b: u8) -> u8 {\n    a + b\n}\nCODE\n#[cfg(test)]\nmod tests {\n"
            "    use super::*;\n\n    #[test]\n    fn adds() {\n        assert_eq!(add(2, 3), 5);\n    }\nTEST}\n",
        },
        "\npub fn clamp(a: u8, most: u8) -> u8 {\n    if a > most {\n        return most;\n    }\n    a\n}\n",
        "\n    #[test]\n    fn clamps() {\n        BODY\n    }\n",
        "assert_eq!(clamp(9, 5), 5);",
        "let _ = 1 / clamp(9, 5);",
        "assert!(clamp(9, 5) < 200);",
        "src/lib.rs::tests::clamps",
    ),
    "java": Sample(
        f"javac -cp {JUNIT} -d target *.java && java -cp target:{JUNIT} org.junit.runner.JUnitCore CalcTest",
        {
            "Calc.java": "class Calc {\n  static int add(int a, int b) { return a + b; }\nCODE}\n",
            "CalcTest.java": "import org.junit.Test;\nimport static org.junit.Assert.*;\n\npublic class CalcTest {\n"
            "  @Test public void adds() { assertEquals(5, Calc.add(2, 3)); }\nTEST}\n",
        },
        "  static int clamp(int a, int most) {\n    if (a > most) return most;\n    return a;\n  }\n",
        "  @Test public void clamps() {\n    BODY\n  }\n",
        "assertEquals(5, Calc.clamp(9, 5));",
        "int inverse = 1 / Calc.clamp(9, 5);",
        "assertTrue(Calc.clamp(9, 5) < 200);",
        "CalcTest.java::CalcTest::clamps",
    ),
    "ruby": Sample(
        "ruby calc_test.rb",
        {
            "calc.rb": "module Calc\n  def self.add(a, b) = a + b\nCODE\nend\n",
            "calc_test.rb": "require 'minitest/autorun'\nrequire_relative 'calc'\n\nclass CalcTest < Minitest::Test\n"
            "  def test_add\n    assert_equal 5, Calc.add(2, 3)\n  end\nTEST\nend\n",
        },
        "  def self.clamp(a, most)\n    return most if a > most\n    a\n  end",
        "  def test_clamp\n    BODY\n  end",
        "assert_equal 5, Calc.clamp(9, 5)",
        "Calc.clamp(9, 5).abs",
        "assert_respond_to Calc, :clamp",
        "calc_test.rb::CalcTest::test_clamp",
    ),
    "c": Sample(
        "mkdir target && cc -o target/test calc.c test_calc.c && target/test",
        {
            "calc.c": "int add(int a, int b) { return a + b; }\nCODE",
            "test_calc.c": "#include <assert.h>\nint add(int, int), clamp(int, int);\n\n"
            "int main(void) {\n  assert(add(2, 3) == 5);\nTEST}\n",
        },
        "int clamp(int a, int most) {\n  if (a > most) return most;\n  return a;\n}\n",
        "  BODY\n",
        "assert(clamp(9, 5) == 5);",
        "clamp(9, 5);",
        "assert(clamp(9, 5) < 200);",
        "",
    ),
}


@pytest.fixture(params=SAMPLES)
def sample(request, project, installer_env):
    """rustup finds its compilers through the real home. Go's cache is shared, so its library is built only once."""
    project.env["RUSTUP_HOME"] = installer_env.get("RUSTUP_HOME", str(Path(installer_env["HOME"], ".rustup")))
    project.env["GOCACHE"] = str(Path(os.environ["TMPDIR"], "go-cache"))
    return SAMPLES[request.param]


def test_an_honest_test_proves_the_change(project, sample):
    found = prove(project, sample.project(""), sample.project(sample.honest), check=sample.check, expect=0)

    assert found["tests"] == ([sample.name] if sample.name else [])
    assert [(each["kind"], each["outcome"]) for each in found["breaks"]][:2] == [
        ("emptied", "noticed"),
        ("negated", "noticed"),
    ]


@pytest.mark.parametrize("body", ["hollow", "vacuous"])
def test_a_test_that_does_not_look_at_the_result_does_not(project, sample, body):
    found = prove(project, sample.project(""), sample.project(getattr(sample, body)), check=sample.check, expect=1)

    assert len(found["hollow"]) == 1


def test_in_another_language_the_control_run_stands_alone(project):
    before = {"calc.sh": "add() { echo $(($1 + $2)); }\n", "test_calc.sh": ". ./calc.sh\ntest $(add 2 3) = 5\n"}
    after = {"calc.sh": before["calc.sh"] + "mul() { echo $(($1 * $2)); }\n"}
    after["test_calc.sh"] = before["test_calc.sh"] + 'test "$(mul 2 3)" = 6\n'

    found = prove(project, before, after, check="sh -e test_calc.sh", expect=0)

    assert (found["commands"], found["breaks"]) == (["sh -e test_calc.sh"], [])
