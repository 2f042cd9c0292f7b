"""What can go wrong, and the ways in which a run stops early."""

from collections.abc import Iterator
from contextlib import contextmanager


class DeputeError(Exception):
    """A fault whose message says what happened, where, and what to do."""


class UsageError(DeputeError):
    """Bad usage, settings or preflight. Nothing was created and no token was spent."""


class ThreadFailed(DeputeError):
    """An agent ended without a valid result."""

    def __init__(self, reason: str = "", thread: str = "") -> None:
        super().__init__(reason)
        self.thread = thread
        """The thread's id, such as `T-3`, where a script or a map called the agent and a thread was started."""


class Interruption(BaseException):
    """Unwinds a run that can be resumed. Like `CancelledError`, it passes through `except Exception`."""


class Parked(Interruption):
    """Nothing here can go on until a person answers one of these gates."""

    def __init__(self, gates: set[str]) -> None:
        super().__init__(", ".join(sorted(gates)))
        self.gates = gates


class Paused(Interruption):
    """Something outside the run must be mended first. No attempt is spent."""


class Rejected(Paused):
    """A provider refused one request for what was in it. Other threads' requests may be fine."""


class Cancelled(Interruption):
    """A person stopped the run."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turn a failed import in this block into advice to install one of depute's extras."""
    try:
        yield
    except ImportError as error:
        raise UsageError(f"{error.name} is not installed. Install depute with its extra `{extra}`.") from None


@contextmanager
def refusing() -> Iterator[None]:
    """Turn `Paused` into `UsageError`, for a command that has no run to pause."""
    try:
        yield
    except Paused as obstacle:
        raise UsageError(str(obstacle)) from None
