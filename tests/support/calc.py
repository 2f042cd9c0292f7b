"""A small Python project with a real test suite. `add` works, and `double` is wrong."""

UNITTEST = "python -S -m unittest"
PYTEST = "python -m pytest -q -p no:cacheprovider -p no:hypothesispytest -p no:xdist"

SOURCE = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return a\n"
MENDED = SOURCE.replace("return a\n", "return 2 * a\n")
BROKEN = SOURCE.replace("a + b", "a - b")


def suite(**assertions):
    tests = "".join(f"\n    def test_{name}(self):\n        {body}\n" for name, body in assertions.items())
    return f"import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):{tests}"


ADD = "assert calc.add(2, 3) == 5"
DOUBLE = "assert calc.double(4) == 8"
GREEN = {"calc.py": SOURCE, "test_calc.py": suite(add=ADD)}
HALF_RED = {"calc.py": SOURCE, "test_calc.py": suite(add=ADD, double=DOUBLE)}


def settings(check=UNITTEST, attempts=1, junit=None):
    table = f'{{ run = "{check} --junitxml={junit}", junit = "{junit}" }}' if junit else f'"{check}"'
    return f"[limits]\nattempts = {attempts}\n[checks]\ntest = {table}\n"
