"""A repository on a forge, in which tests play the other people and CI. It shares no code with depute's clients."""

import os
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from urllib.parse import quote

import httpx2

INSTALLED = Path(__file__).parents[3] / ".forges"
ACCOUNTS = ("maintainer", "depute", "outsider")
TOKEN_ENV = "TEST_FORGE_TOKEN"

_names = (f"project-{number}" for number in count(1))


def git(folder, *args, check=True, **variables):
    done = subprocess.run(["git", *args], cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return None if done.returncode else done.stdout.strip()


@dataclass(frozen=True)
class Post:
    """An issue, a pull request or a comment."""

    id: int
    author: str
    body: str
    number: int | None = None
    title: str | None = None
    state: str | None = None
    labels: frozenset = frozenset()
    branch: str | None = None
    head: str | None = None
    merged_commit: str | None = None

    @classmethod
    def of(cls, data):
        head, merged = data.get("head", {}), data.get("merged_at")
        return cls(
            data["id"],
            data["user"]["login"],
            data["body"] or "",
            data.get("number"),
            data.get("title"),
            "merged" if merged else data.get("state"),
            frozenset(label["name"] for label in data.get("labels", [])),
            head.get("label", "").rpartition(":")[2] or None,
            head.get("sha"),
            data["merge_commit_sha"] if merged else None,
        )


class Account:
    def __init__(self, hosted, name):
        self.hosted, self.name, self.token = hosted, name, hosted.server.tokens[name]

    def call(self, method, path, body=None, allow=(), **query):
        """A request to the API. A path with no slash in front is below the repository's."""
        path = path if path.startswith("/") else f"/repos/{self.hosted.repository}/{path}".rstrip("/")
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = self.hosted.http.request(method, path, json=body, params=query, headers=headers)
        assert reply.is_success or reply.status_code in allow, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def open_issue(self, title, body="", labels=()):
        number = self.call("POST", "issues", {"title": title, "body": body})["number"]
        if labels:
            self.hosted.maintainer.label(number, *labels)
        return number

    def close(self, number):
        self.call("PATCH", f"issues/{number}", {"state": "closed"})

    def comment(self, number, body):
        return self.call("POST", f"issues/{number}/comments", {"body": body})["id"]

    def review(self, number, event, body="", *lines):
        """`event` is APPROVE, REQUEST_CHANGES, COMMENT, or None for a draft. A line is a path, a number and a text."""
        return self.call("POST", f"pulls/{number}/reviews", self.hosted.review_request(event, body, lines))["id"]

    def label(self, number, *names):
        for name in set(names) - {label["name"] for label in self.hosted.read("labels")}:
            self.call("POST", "labels", {"name": name, "color": "cccccc"})
        self.call("POST", f"issues/{number}/labels", {"labels": list(names)})

    def open_pull(self, branch, title="By hand", body=""):
        head = f"outsider:{branch}" if self.name == "outsider" else branch
        return self.call("POST", "pulls", {"head": head, "base": "main", "title": title, "body": body})["number"]

    def push(self, branch, files, message="By hand"):
        """Commit `files` on `branch`, which starts from main if it is new. The outsider pushes to a fork."""
        url = self.git_url()
        if self.name == "outsider":
            self.call("POST", "forks", {}, allow=(409,))
            url = url.replace("/maintainer/", "/outsider/")
        with self.hosted.checkout(branch, "main", url=url) as folder:
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(content)
            git(folder, "add", "--all")
            git(folder, "-c", f"user.name={self.name}", "commit", "--message", message)
            git(folder, "push", url, f"HEAD:refs/heads/{branch}")
            return git(folder, "rev-parse", "HEAD")

    def delete_branch(self, branch):
        git(self.hosted.local, "push", self.git_url(), f":refs/heads/{branch}")

    def git_url(self):
        return self.hosted.git_url.replace("://", f"://{self.name}:{self.token}@")


class Hosted:
    """The main branch of `local`, published as its `origin`. The maintainer owns it, and depute may write.

    A subclass supplies `kind`, `page_parameter`, `page_size`, and the methods in which the forges differ.
    """

    def __init__(self, server, local):
        self.server, self.local, self.name = server, local, next(_names)
        self.http = httpx2.Client(base_url=server.api_url, timeout=120, verify=False)
        self.repository = f"maintainer/{self.name}"
        self.url = f"{server.url}/{self.repository}"
        self.git_url = f"{self.url}.git"
        self.maintainer, self.depute, self.outsider = (Account(self, name) for name in ACCOUNTS)
        self.create()
        git(local, "push", self.maintainer.git_url(), "main")
        git(local, "remote", "add", "origin", self.git_url)
        git(local, "update-ref", "refs/remotes/origin/main", "main")

    @classmethod
    def settings(cls):
        """The table for depute.toml. It holds no address, so it can be committed before there is one."""
        return f'[forge]\nkind = "{cls.kind}"\ntoken_env = "{TOKEN_ENV}"\nwrite_interval = 0\n'

    @property
    def env(self):
        return {TOKEN_ENV: self.depute.token}

    def read(self, path, **query):
        items = {}
        for page in count(1):
            batch = self.maintainer.call("GET", path, page=page, **{self.page_parameter: self.page_size}, **query)
            if all(item["id"] in items for item in batch):
                break
            items |= {item["id"]: item for item in batch}
        return [items[key] for key in sorted(items)]

    def issue(self, number):
        return Post.of(self.maintainer.call("GET", f"issues/{number}"))

    def issues(self):
        return [Post.of(data) for data in self.read("issues", state="all") if not data.get("pull_request")]

    def comments(self, number):
        return [Post.of(data) for data in self.read(f"issues/{number}/comments")]

    def pull(self, number):
        return Post.of(self.maintainer.call("GET", f"pulls/{number}"))

    def pulls(self, state="all"):
        return [Post.of(data) for data in self.read("pulls", state=state)]

    def status(self, commit, state, name="ci", description=""):
        status = {"state": state, "context": name, "description": description}
        self.maintainer.call("POST", f"statuses/{quote(commit)}", status)

    def tip(self, branch="main"):
        found = git(Path.home(), "ls-remote", self.maintainer.git_url(), f"refs/heads/{branch}")
        return found.split()[0] if found else None

    @contextmanager
    def checkout(self, *revisions, url=None):
        """A folder with the first of these branches, refs or commits that the forge has."""
        with tempfile.TemporaryDirectory() as name:
            git(name, "init")
            fetches = (git(name, "fetch", url or self.maintainer.git_url(), each, check=False) for each in revisions)
            assert any(fetch is not None for fetch in fetches), f"the forge has none of {revisions}"
            git(name, "checkout", "FETCH_HEAD")
            yield Path(name)

    @contextmanager
    def ci(self, command, name="ci"):
        """Meanwhile, run `command` once on each head of an open pull request. Yields {commit: whether it passed}."""
        results, stop = {}, threading.Event()

        def watch():
            while not stop.wait(0.7):
                for pull in self.pulls("open"):
                    if pull.head and pull.head not in results:
                        results[pull.head] = self._run_job(pull.head, command, name)

        with ThreadPoolExecutor(1) as pool:
            watching = pool.submit(watch)
            try:
                yield results
            finally:
                stop.set()
                watching.result()

    def _run_job(self, commit, command, name):
        self.report(commit, "pending", name)
        with self.checkout(commit) as folder:
            done = subprocess.run(command, shell=True, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.report(commit, "failure" if done.returncode else "success", name, done.stdout.decode(errors="replace"))
        return not done.returncode
