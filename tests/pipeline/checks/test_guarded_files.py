import difflib
import re

import pytest

from depute.pipeline.checks import guarded_files

BEFORE = """\
from calc import add
assert.equal(require('./calc').add(2, 3), 5)

class Sums:
    def test_small(self):
        assert add(2, 3) == 5
"""


def only_adds(old, new):
    after = BEFORE.replace(old, new) if old else BEFORE + new
    patch = "\n".join(difflib.unified_diff(BEFORE.splitlines(), after.splitlines(), n=0, lineterm=""))
    hunks = [hunk.strip("\n").splitlines() for hunk in re.split(r"(?m)^@@ .*", patch)[1:]]
    return guarded_files.only_adds_tests(BEFORE, after, hunks)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import add", "import add, double"),
        ("", "\n    # Past a byte.\n    def test_large(self):\n        assert add(200, 300) == 500\n"),
        ("", "\n@parametrize(\n    'a', [1, 2]\n)\ndef test_each(a):\n    assert add(a, 0) == a\n"),
        ("", "\nclass Doubles:\n    def test_small(self):\n        assert add(2, 2) == 4\n"),
    ],
    ids=["wider import", "comment first", "decorated", "same name in another class"],
)
def test_new_tests_in_an_old_file_are_only_added(old, new):
    assert only_adds(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", "\n    def test_small(self):\n        pass\n"),
        ("", "\nclass Sums:\n    pass\n"),
        ("(self):\n", "(self):\n        # For now.\n        return\n"),
        ("    def ", "    @patch('test_calc.add', lambda a, b: 5)\n    def "),
        ("from calc ", "from fake "),
        ("import add\n", "import add\nfrom fake import five as add\n"),
        ("3), 5)", "3), -1)"),
    ],
    ids=["test again", "class again", "comment first", "decorator", "other import", "alias", "inline require"],
)
def test_lines_that_disarm_an_old_test_do_not_pass_for_new_tests(old, new):
    assert not only_adds(old, new)
