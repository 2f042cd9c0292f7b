"""A real PostgreSQL on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from support.project import wait_for


def programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    assert found[-1], "PostgreSQL is not installed. On Debian: apt-get install postgresql"
    return Path(found[-1]).resolve().parent


@dataclass
class Server:
    """Its one role is `tests`, with no password."""

    port: int
    stop: Callable[[], None]
    start: Callable[[], None]

    def restart(self):
        self.stop()
        self.start()

    def new_database(self):
        name, options = f"journal_{uuid.uuid4().hex}", ["--host=127.0.0.1", f"--port={self.port}", "--username=tests"]
        subprocess.run([programs() / "createdb", *options, "--template=template0", "--encoding=UTF8", name], check=True)
        return f"postgresql://tests@127.0.0.1:{self.port}/{name}"


@contextmanager
def server(synced=False):
    # It refuses to run as root, and another user can't enter pytest's temporary folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="depute-postgres-", dir="/tmp") as folder:

        def run(program, *args):
            command = [programs() / program, "--pgdata", "data", *args]
            done = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

        if user:
            shutil.chown(folder, user)
        port = free_port()
        run("initdb", "--username=tests", "--auth=trust", "--no-sync", "--no-locale")
        options = f"-h 127.0.0.1 -p {port} -k ''" + " -F" * (not synced)
        start = partial(run, "pg_ctl", "start", "--log=log", "--options", options)
        made = Server(port, partial(run, "pg_ctl", "stop", "--mode=immediate"), start)
        made.start()
        try:
            yield made
        finally:
            made.stop()


@contextmanager
def pooled(address):
    """The address of the same database through PgBouncer, which lends a connection for each transaction."""
    program = Path(shutil.which("pgbouncer") or "/usr/sbin/pgbouncer").resolve()
    url, port = urlsplit(address), free_port()
    with tempfile.TemporaryDirectory(prefix="depute-pgbouncer-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={url.port} user=tests\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([program, "ini"], cwd=folder, user=user, stderr=subprocess.DEVNULL) as pool:
            try:
                wait_for(lambda: _listens(port))
                yield address.replace(f":{url.port}/", f":{port}/")
            finally:
                pool.kill()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
