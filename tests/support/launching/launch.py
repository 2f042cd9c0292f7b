"""Starting `depute` as a real process without paying for its imports each time.

A fork server imports the libraries once. Each command is a fork of it, with its own session, folder and environment.
"""

import multiprocessing
import os
import signal
import sys
import tempfile

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["support.launching.preload"])


class Process:
    def __init__(self, args, folder, env, scratch, stdin=b"", before=None):
        """`before` is called in the new process, just before depute starts."""
        self._files = tempfile.mkdtemp(dir=scratch, prefix="process-")
        with open(f"{self._files}/0", "wb") as file:
            file.write(stdin)
        self._process = _FORKS.Process(target=_become_depute, args=(args, folder, env, self._files, before))
        self._process.start()
        self.pid = self._process.pid

    @property
    def stdout(self):
        return self._read(1)

    @property
    def stderr(self):
        return self._read(2)

    def wait(self, timeout=120):
        self._process.join(timeout)
        if self._process.exitcode is None:
            self.kill()
            raise AssertionError(f"depute did not end\n{self.stderr}")
        return self._process.exitcode

    def signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        if self._process.is_alive():
            self.signal(signal.SIGKILL)
            self._process.join()

    def _read(self, descriptor):
        with open(f"{self._files}/{descriptor}", "a+", encoding="utf-8") as file:
            file.seek(0)
            return file.read()


def _become_depute(args, folder, env, files, before):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for descriptor in (0, 1, 2):
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND if descriptor else os.O_RDONLY
        os.dup2(os.open(f"{files}/{descriptor}", flags), descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.argv = ["depute", *args]
    if before:
        before()

    from depute.cli import main

    main()
