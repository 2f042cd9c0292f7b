"""A cluster on loopback: real Temporal and PostgreSQL, a bare remote, and workers that each have their own folders."""

import socket
import subprocess
from pathlib import Path

from depute.journal import lease
from depute.journal.store import Journal

from support.launching.launch import Process
from support.project import CHECKS, GIT_CONFIG, wait_for
from support.servers.postgres import free_port

TEMPORAL = Path(__file__).parents[3] / ".temporal" / "bin" / "temporal"


class Temporal:
    def __init__(self, folder):
        assert TEMPORAL.exists(), "Temporal is not installed. Run `make temporal`."
        self._folder = folder
        self.port = free_port()
        self.start()

    def start(self):
        options = ["--headless", "--ip=127.0.0.1", f"--port={self.port}", "--db-filename=temporal.db"]
        with (self._folder / "temporal.log").open("a") as log:
            self._process = subprocess.Popen(
                [TEMPORAL, "server", "start-dev", *options, "--log-level=error"],
                cwd=self._folder,
                env={"HOME": str(self._folder)},
                stdout=log,
                stderr=log,
            )
        wait_for(self._answers)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "temporal.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Cluster:
    def __init__(self, project, database, temporal):
        self.project = project
        self.database = database
        self.remote = project.scratch / "remote.git"
        self.temporal = f"127.0.0.1:{temporal.port}"
        self.workers = []
        project.git("init", "--quiet", "--bare", str(self.remote))
        project.git("remote", "add", "origin", str(self.remote))
        self.settings = (
            f'[cluster]\njournal = "{database}"\ntemporal = "{self.temporal}"\nremote = "origin"\n'
            f'queue = "{database.rpartition("/")[2]}"\n'
        )

    @property
    def journal(self):
        return Journal(self.database)

    def prepare(self, script, heartbeat=30, settings=CHECKS, **options):
        self.project.prepare(script, settings=f"{settings}\n{self.settings}heartbeat = {heartbeat}\n", **options)
        self.project.git("push", "--quiet", "origin", "main")

    def host(self, name):
        """A clone and a home that share nothing with the others'."""
        home = self.project.scratch / name
        self.project.git("clone", "--quiet", "--no-local", str(self.remote), str(home / "project"))
        (home / ".gitconfig").write_text(GIT_CONFIG)
        return home / "project", self.project.env | {"HOME": str(home)}

    def move_to(self, name):
        """The user goes on from a new clone."""
        self.project.root, self.project.env = self.host(name)
        self.project.cwd = self.project.root

    def start_workers(self, count, slots=1, origin=None):
        for _ in range(count):
            folder, env = self.host(f"worker-{len(self.workers) + 1}")
            if origin:
                self.project.git("-C", str(folder), "remote", "set-url", "origin", origin)
            self.workers.append(Process(["worker", f"--slots={slots}"], folder, env, self.project.scratch))
            self.project.processes.append(self.workers[-1])
        wait_for(lambda: all(each.stderr for each in self.workers))
        for each in self.workers:
            assert "Ready" in each.stderr, each.stderr

    def has_a_queued_run(self):
        return any(lease.is_queued(self.journal, run.id) for run in self.journal.runs())

    def takers(self, run="WORK-01"):
        """For each part, the workers that have taken it."""
        by_pid, takers = {str(each.pid): each for each in self.workers}, {}
        for event in self.journal.events(run, only=["part_taken"]):
            takers.setdefault(event.data["part"], []).append(by_pid[event.data["worker"].rpartition(":")[2]])
        return takers
