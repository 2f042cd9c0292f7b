"""Showing the user what needs their consent, and asking for it in a terminal."""

import json
from collections.abc import Iterator, Sequence

from depute.cli.confirm import can_confirm, confirm
from depute.cli.terminal import dim, echo, styled
from depute.text import count, quote_if_unprintable, strip_controls
from depute.workspace import consent
from depute.workspace.consent import Permission
from depute.workspace.location import Location
from depute.workspace.project import Project


class TerminalAsker:
    """Asks for consent in the terminal. Each question is put at most once in a command."""

    def __init__(self) -> None:
        self._asked: set[str] = set()

    def permissions(self, project: Project, needed: Sequence[Permission]) -> bool:
        if not self._may_ask("permissions"):
            return False
        from depute.steering.permissions import asked_by  # Slow to import, and most commands ask nothing.

        wanted = list(
            {each.digest: each for each in [*asked_by(Location(project.root, project.git_dir)), *needed]}.values()
        )
        echo(listing(project, wanted), err=True)
        if is_agreed := confirm(f"Agree to {count(len(consent.missing(project, wanted)), 'new permission')}?"):
            consent.agree(project, wanted)
        return is_agreed

    def no_sandbox(self, reason: str) -> bool:
        if not self._may_ask("no sandbox"):
            return False
        echo(styled("There is no sandbox", "yellow") + strip_controls(f": {reason}."), err=True)
        echo("Without one, commands from agents and repositories can read, change and send all that you can.", err=True)
        echo(dim("A yes holds for all your repositories, until `depute trust --revoke-no-sandbox`."), err=True)
        if is_agreed := confirm("Run commands without a sandbox?"):
            consent.accept_no_sandbox()
        return is_agreed

    def _may_ask(self, question: str) -> bool:
        is_new = question not in self._asked
        self._asked.add(question)
        return is_new and can_confirm()


def listing(project: Project, wanted: Sequence[Permission]) -> str:
    """Every permission, whole, with the new ones last and so nearest to the question."""
    new = consent.missing(project, wanted)
    lines = [f"{quote_if_unprintable(str(project.root))} asks for:"]
    for each in sorted(wanted, key=lambda each: each in new):
        mark = styled("new   ", "yellow") if each in new else dim("agreed")
        lines += ["", f"{mark}  {styled(quote_if_unprintable(each.place), 'bold')} {each.effect}:"]
        lines += [f"          {line}" for line in _values(each.value)]
    return "\n".join([*lines, ""])


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (f"{quote_if_unprintable(key)} = {_literal(each)}" for key, each in value.items())
    else:
        yield _literal(value)


def _literal(value: object) -> str:
    """As JSON on one line, with whatever could hide or steer a terminal escaped."""
    plain = json.dumps(value, ensure_ascii=False)
    return plain if plain.isprintable() else json.dumps(value)
