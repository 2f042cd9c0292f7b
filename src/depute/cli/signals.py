"""Ctrl-C and its like cancel the command, so that it can clean up."""

import asyncio
import signal


def stop_on_signals() -> None:
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task

    def stop(number: signal.Signals) -> None:
        task.cancel()
        # A second one ends the process outright, which loses nothing either.
        loop.remove_signal_handler(number)
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            loop.add_signal_handler(number, stop, number)
