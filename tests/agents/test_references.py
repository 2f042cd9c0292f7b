import pytest

from depute.agents.references import cut
from depute.errors import UsageError

ROLES = ("planner", "builder", "verifier")

SECTIONS = """
## 1. Naming

Short names.

### Files

```
## 2. Not a heading
```

## § 2. Errors

Say why.

## 20. Tests

Real git.
"""


def matrix(*rows):
    return "\n".join(["# Rules", "", "| Section | Planner | **builder** |", "|---|---|---|", *rows, SECTIONS])


def test_each_role_gets_only_the_sections_marked_for_it():
    assert cut("rules.md", matrix("| § 1 | x | |", "| § 2 | | ✓ |", "| tests | | yes |"), ROLES) == {
        "planner": "## 1. Naming\n\nShort names.\n\n### Files\n\n```\n## 2. Not a heading\n```",
        "builder": "## § 2. Errors\n\nSay why.\n\n## 20. Tests\n\nReal git.",
        "verifier": "",
    }


@pytest.mark.parametrize("label", ["§ 2", "§2", "2", "2. Errors", "Errors", "`errors`", "[Errors](#errors)"])
def test_section_is_found_by_number_or_title(label):
    assert cut("rules.md", matrix(f"| {label} | | x |"), ROLES)["builder"] == "## § 2. Errors\n\nSay why."


@pytest.mark.parametrize(
    "text",
    [
        SECTIONS,
        f"| Section | What it covers |\n|---|---|\n| Setup | Installing |\n{SECTIONS}",
        f"{SECTIONS}\n| Section | builder |\n|---|---|\n| § 1 | x |\n",
    ],
    ids=["no table", "a table of contents", "a table far down"],
)
def test_without_a_matrix_every_role_gets_the_whole_file(text):
    assert cut("rules.md", text, ROLES) == dict.fromkeys(ROLES, text.strip())


def test_row_that_matches_no_heading_is_refused():
    with pytest.raises(UsageError, match=r'rules\.md: the Section table names "§ 3"'):
        cut("rules.md", matrix("| § 3 | x | |"), ROLES)
