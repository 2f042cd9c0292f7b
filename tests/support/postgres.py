"""A real PostgreSQL on loopback, for as long as one test."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    assert found[-1], "PostgreSQL is not installed. On Debian: apt-get install postgresql"
    return Path(found[-1]).resolve().parent


@contextmanager
def server():
    """Yields its port. Its one role is `tests`, with no password."""
    # It refuses to run as root, and another user can't enter pytest's temporary folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="depute-postgres-", dir="/tmp") as folder:

        def run(program, *args):
            command = [programs() / program, "--pgdata", "data", *args]
            done = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

        if user:
            shutil.chown(folder, user)
        port = _free_port()
        run("initdb", "--username=tests", "--auth=trust", "--no-sync", "--no-locale")
        run("pg_ctl", "start", "--log=log", "--options", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield port
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
