"""Questions of yes or no, in a terminal."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from depute.cli.terminal import echo, styled


def can_ask() -> bool:
    """Whether a person is at the terminal. False in a background job, which the system would stop if it read there."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True  # The terminal is not this process's controlling one, so job control does not apply.


def can_confirm() -> bool:
    """Whether a question may block here. Only the main thread may: the others serve a page or a client."""
    return can_ask() and threading.current_thread() is threading.main_thread()


def confirm(question: str) -> bool:
    """Ask the person at the terminal. Anything but a yes is a no, and so is Ctrl-C."""
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # Discard what was typed before the question was shown.
    try:
        with _interruptible():
            echo(styled(f"{question} [y/N] ", "bold"), err=True, end="")
            answer = sys.stdin.buffer.readline()
    except KeyboardInterrupt:
        answer = b""
    echo("", err=True)
    return answer.strip().lower() in (b"y", b"yes")


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let a signal interrupt a blocking read. An event loop's handler would act only after the read had ended."""
    stopping = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handled = [number for number in stopping if callable(signal.getsignal(number))]
    before = {number: signal.signal(number, signal.default_int_handler) for number in handled}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
