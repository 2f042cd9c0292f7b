"""Kills the processes that a command or a program left running outside its process group."""

from collections.abc import Mapping
from contextlib import suppress

import psutil

PROCESS_ERRORS = (psutil.Error, OSError, SystemError)
"""What psutil raises for a process that has ended or is not ours. On macOS that includes `SystemError`."""

_CLOCK_SLACK = 2
"""The seconds by which the system's start time of a process may be off."""


def kill_marked(variable: str, value: str, since: float, known: Mapping[str, float] | None = None) -> None:
    """Kill each process that started after `since` and has this value in its environment.

    `known` has the start times of more processes to kill, by their ids, for those that cleared their environment.
    """

    def kill_if_marked(process: psutil.Process) -> bool:
        with suppress(*PROCESS_ERRORS):
            started = process.create_time()
            if started < since - _CLOCK_SLACK or process.status() == psutil.STATUS_ZOMBIE:
                return False
            is_known = abs((known or {}).get(str(process.pid), 0) - started) < _CLOCK_SLACK
            if is_known or process.environ().get(variable) == value:
                process.kill()
                return True
        return False

    for _ in range(5):  # A process may fork while the others are being killed.
        if not sum(map(kill_if_marked, psutil.process_iter())):
            break
