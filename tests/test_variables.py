import pytest

from depute.errors import UsageError
from depute.variables import expand

from support.project import CHECKS
from support.roles import task, team

GIVEN = {"SET": "a${b}", "EMPTY": ""}


@pytest.mark.parametrize(
    ("template", "filled", "with_bare"),
    [
        ("x${SET}y${EMPTY}", "xa${b}y", "xa${b}y"),
        ("${UNSET:-one} ${EMPTY:-two} ${SET:-three}${UNSET:-}", "one two a${b}", "one two a${b}"),
        ("pa$$word $1 $", "pa$$word $1 $", "pa$$word $1 $"),
        ("bin:$SET", "bin:$SET", "bin:a${b}"),
    ],
)
def test_only_references_are_filled_in(template, filled, with_bare):
    assert (expand(template, "it", GIVEN), expand(template, "it", GIVEN, bare=True)) == (filled, with_bare)


def test_one_that_is_not_set_is_named_with_its_setting():
    with pytest.raises(UsageError, match="UNSET is not set, and `notify` needs it"):
        expand("${UNSET}", "`notify`")


def test_a_work_whose_commands_would_lack_one_is_refused(project, model):
    project.prepare(team(task(1)), settings=f'{CHECKS}[workspace]\nenv = {{ DB = "${{DB_HOST}}/${{DEPUTE_SLOT}}" }}')
    assert "DB_HOST is not set" in project.auto(expect=2).stderr
    assert not (project.root / ".git" / "depute").exists()
