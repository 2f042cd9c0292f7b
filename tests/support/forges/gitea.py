"""A real Gitea on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx2

from support.forges.forge import ACCOUNTS, INSTALLED, Hosted, Post
from support.project import wait_for

NOBODY = 65534
SCOPES = {"depute": "read:user,write:issue,write:repository"}

SETTINGS = """
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class GiteaServer:
    def __init__(self, folder, git_program):
        program = INSTALLED / "gitea" / "bin" / "gitea"
        assert program.exists(), "Gitea is not installed. Run `make forges`."
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        self.api_url = f"{self.url}/api/v1"
        (folder / "app.ini").write_text(SETTINGS.format(port=port))
        path = os.pathsep.join([str(git_program.resolve().parent), os.defpath])
        env = {"PATH": path, "HOME": str(folder), "USER": "gitea", "GITEA_WORK_DIR": str(folder)}
        # Each push starts the program three times, as its hooks, and much of each start would go on collecting garbage.
        env |= {"GOGC": "off", "GOMEMLIMIT": "512MiB"}
        self.options = {"cwd": folder, "env": env, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Gitea refuses root, and another user may not be able to reach the checkout.
            program = shutil.copy(program, folder)
            for each in (folder, folder / "app.ini"):
                os.chown(each, NOBODY, NOBODY)
            self.options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        self.command = [program, "--config", folder / "app.ini"]
        self.run("migrate")
        self.tokens = {name: self.add_account(name, SCOPES.get(name, "all")) for name in ACCOUNTS}

    def run(self, *args):
        done = subprocess.run([*self.command, *args], capture_output=True, text=True, **self.options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def add_account(self, name, scopes):
        details = ["--username", name, "--email", f"{name}@example.invalid", "--must-change-password=false"]
        token = ["--access-token", "--access-token-scopes", scopes]
        return self.run("admin", "user", "create", "--random-password", *details, *token).split()[-1]

    @contextmanager
    def running(self):
        log = self.folder / "output"
        with log.open("w") as output:
            options = self.options | {"stdout": output, "stderr": output, "start_new_session": True}
            process = subprocess.Popen([*self.command, "web"], **options)

        def is_up():
            assert process.poll() is None, log.read_text()
            try:
                return httpx2.get(f"{self.api_url}/version", verify=False).is_success
            except httpx2.TransportError:
                return False

        try:
            wait_for(is_up)
            yield self
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def serve_gitea():
    # pytest's own folders are closed to other users.
    with (
        tempfile.TemporaryDirectory(dir="/tmp", prefix="gitea-", ignore_cleanup_errors=True) as folder,
        GiteaServer(Path(folder), Path(shutil.which("git"))).running() as server,
    ):
        yield server


class OnGitea(Hosted):
    kind = "gitea"
    page_parameter, page_size = "limit", 50

    def __init__(self, server, local):
        super().__init__(server, local)
        # Gitea takes note of a push a moment after it, and until then it finds no list of pull requests.
        wait_for(lambda: not self.maintainer.call("GET", f"/repos/{self.repository}")["empty"])

    def create(self):
        self.maintainer.call("POST", "/user/repos", {"name": self.name, "default_branch": "main", "private": True})
        self.maintainer.call("PUT", "collaborators/depute", {"permission": "write"})
        self.maintainer.call("PUT", "collaborators/outsider", {"permission": "read"})

    def require(self, *names, approvals=0):
        """Let nothing be merged into main without these statuses and approvals."""
        rule = {"rule_name": "main", "enable_push": True, "required_approvals": approvals}
        checks = {"enable_status_check": bool(names), "status_check_contexts": names}
        self.maintainer.call("POST", "branch_protections", rule | checks)

    def review_request(self, event, body, lines):
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in lines]
        return {"event": {"APPROVE": "APPROVED", None: "PENDING"}.get(event, event), "body": body, "comments": comments}

    def line_comments(self, number):
        paths = [f"pulls/{number}/reviews/{each['id']}/comments" for each in self.read(f"pulls/{number}/reviews")]
        return [Post.of(each) for path in paths for each in self.maintainer.call("GET", path)]

    def attach(self, number, content):
        path, headers = (
            f"/repos/{self.repository}/issues/{number}/assets",
            {"Authorization": f"Bearer {self.maintainer.token}"},
        )
        self.http.post(path, files={"attachment": ("it.png", content)}, headers=headers).raise_for_status()

    def report(self, commit, state, name="ci", log=""):
        """Only Gitea's own runners can store a log, so its end goes in the description."""
        self.status(commit, state, name, log[-2000:])

    def sub_issues(self, number):
        return sorted(issue["number"] for issue in self.read(f"issues/{number}/dependencies"))

    def fail_an_actions_job(self, log):
        """Be a runner for the first job that Gitea Actions has waiting."""
        headers = {}

        def call(procedure, **body):
            url = f"{self.server.url}/api/actions/runner.v1.RunnerService/{procedure}"
            return self.http.post(url, json=body, headers=headers).raise_for_status().json()

        token = self.maintainer.call("POST", "actions/runners/registration-token")["token"]
        runner = call("Register", name="runner", token=token, labels=["any"])["runner"]
        headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        offer = {}
        wait_for(lambda: offer.update(call("FetchTask")) or "task" in offer)
        task, rows = offer["task"]["id"], [{"time": "2026-01-01T00:00:00Z", "content": line} for line in log]
        call("UpdateLog", taskId=task, index=0, rows=rows, noMore=True)
        call("UpdateTask", state={"id": task, "result": "RESULT_FAILURE", "stoppedAt": "2026-01-01T00:00:01Z"})
