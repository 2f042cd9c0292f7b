"""Keeps a Mac from going to sleep while a run is driven."""

import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


@asynccontextmanager
async def keep_awake() -> AsyncIterator[None]:
    """Hold off idle sleep for the length of the block. The display may still sleep, and a closed lid still counts."""
    program = shutil.which("caffeinate") if sys.platform == "darwin" else None
    if program is None:
        yield
        return
    # With -w, caffeinate also ends if depute is killed.
    command = [program, "-i", "-w", str(os.getpid())]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as held:
        try:
            yield
        finally:
            held.terminate()
