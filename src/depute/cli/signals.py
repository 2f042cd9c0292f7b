"""Makes Ctrl-C and similar signals cancel the command, so that it can clean up."""

import asyncio
import signal


def stop_on_signals() -> None:
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task

    def stop(number: signal.Signals) -> None:
        task.cancel()
        # A second signal ends the process at once, which is safe too.
        loop.remove_signal_handler(number)
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # A signal that is ignored, as under nohup, stays ignored.
            loop.add_signal_handler(number, stop, number)
