"""Decides whether commands get a sandbox on this machine. If they can't, says why and how to mend that."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path

from depute.config import FILE_NAME, Settings
from depute.errors import UsageError
from depute.workspace import consent
from depute.workspace.sandbox.bubblewrap import Sandbox, fault
from depute.workspace.sandbox.git_view import GitView

APPARMOR_RULE = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

_APPARMOR = """\
bubblewrap does not start ({said}). Ubuntu's AppArmor rule kernel.apparmor_restrict_unprivileged_userns, which is on \
since 24.04, denies it user namespaces. To allow them to bubblewrap alone, run:
  echo 'abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/bwrap
  sudo apparmor_parser -r /etc/apparmor.d/bwrap
On a CI runner, `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` lifts the rule for every program"""


def find(settings: Settings, view: GitView | None = None) -> Sandbox | None:
    """The sandbox, or None if commands run without one. Raises `UsageError` unless the user has said yes to that."""
    network, reason = settings.workspace.network, why_none(settings)
    if reason is None:
        return Sandbox(_bwrap(), network, view)
    if settings.sandbox == "required":
        raise UsageError(f'{FILE_NAME} says sandbox = "required", and there is no sandbox: {reason}.')
    if not network:
        raise UsageError(f"{FILE_NAME} says network = false, and there is no sandbox to enforce it: {reason}.")
    if settings.sandbox == "off" or consent.accepts_no_sandbox():
        return None
    if (person := consent.asker.get()) and person.no_sandbox(reason):
        return None
    raise UsageError(refusal(reason))


def refusal(reason: str) -> str:
    """The message for a user who has no sandbox, and has not said yes to that."""
    return (
        f"There is no sandbox: {reason}.\nWithout one, commands can do all that you can, so none is run until you say "
        f'yes: with `depute trust` in a terminal, or with sandbox = "off" in {FILE_NAME}.'
    )


def why_none(settings: Settings) -> str | None:
    """Why there is no sandbox and what to do about it, without a final full stop. None if there is one."""
    if settings.sandbox == "off":
        return f'{FILE_NAME} says sandbox = "off"'
    if sys.platform != "linux":
        return "it needs Linux. Run depute in a container or a virtual machine"
    if not (bwrap := _bwrap()):
        return "bwrap is not on PATH. Install the package bubblewrap"
    if not shutil.which("nsenter"):
        return "nsenter is not on PATH. Install the package util-linux"
    if not (said := fault(Sandbox(bwrap, settings.workspace.network))):
        return None
    if _apparmor_restricts():
        return _APPARMOR.format(said=said, bwrap=Path(bwrap).resolve())
    return f"bubblewrap does not start ({said}). Allow it unprivileged user namespaces"


def _bwrap() -> str:
    found = shutil.which("bwrap")
    return str(Path(found).absolute()) if found else ""


def _apparmor_restricts() -> bool:
    with suppress(OSError):
        return APPARMOR_RULE.read_text().strip() == "1"
    return False
