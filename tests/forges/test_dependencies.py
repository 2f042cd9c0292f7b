import pytest

from depute.forges.address import Address
from depute.forges.dependencies import depends_on

HERE = Address("github", "https://code.example", "team/tool")


@pytest.mark.parametrize(
    "body",
    [
        "Depends on #3, #4",
        "This depends on #3 and #4. See #5.",
        "**Depends on:** #3 #4 #3",
        "depends-on: #3 & #4\r\n#5 is related",
        "DEPENDS ON #3,\n#4",
        "Blocked by issue #3 (the parser), and PR #4",
        "Depends on #3.\n\nAlso dependent on GH-4.",
        "Depends on:\n#3, #4",
        "Depends on:\n- #3 the parser\n- [x] #4, unlike #5\n\nRelated:\n- #6",
        "### Dependencies\n\n#3, #4\n\n### Related\n\n#5",
        "- Depends on:\n  - #3\n  - #4\n- See #5",
        "Depends on https://code.example/team/tool/issues/3#issuecomment-1, other/tool#9, team/tool#4",
        "Depends on [the parser](https://code.example/team/tool/issues/3) and <https://code.example/team/tool/pull/4>",
        "Depends on ~~#2~~ #3, #4",
    ],
)
def test_dependencies_are_read_as_people_type_them(body):
    assert depends_on(body, HERE) == [3, 4]


@pytest.mark.parametrize(
    "body",
    [
        "",
        "It depends on the weather, as #3 says.",
        "This doesn't depend on #3, is not blocked by #4 and no longer depends on #5.",
        "<!-- For example: Depends on #3 -->",
        "`Depends on #3`\n\n```\nDepends on #4\n```\n\n> Depends on #5",
        "~~Depends on #3~~",
        "Depends on https://other.example/team/tool/issues/3",
        "Depends on #3f3f3f being the colour.",
        "## Dependencies\n\nNone.\n\n#3 is related.",
    ],
)
def test_what_only_looks_like_one_is_not(body):
    assert depends_on(body, HERE) == []
