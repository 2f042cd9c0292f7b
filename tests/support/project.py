"""A throwaway git repository, in which tests run `depute` as a user would."""

import json
import re
import subprocess
import time
from dataclasses import dataclass
from functools import cached_property

from support.launching.launch import Process

BRANCH = "depute/WORK-01"

GIT_CONFIG = "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"

# Shell checks keep the suite quick. This one wants every line of greeting.txt to say hello.
STARTER = {"greeting.txt": "hello\n"}
CHECKS = '[checks]\ntest = "! grep -v hello greeting.txt"\n'


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def tasks(self):
        return {task["id"]: task["state"] for task in self.json["tasks"]}

    @property
    def attempts(self):
        return {task["id"]: task["attempts"] for task in self.json["tasks"]}

    @property
    def gates(self):
        return [gate["kind"] for gate in self.json["gates"]]


class Project:
    def __init__(self, folder, env, model):
        self.scratch = folder
        self.root = folder / "project"
        self.root.mkdir()
        self.cwd = self.root
        self.env = dict(env)
        self.model = model
        self.processes = []
        self.git("init", "--quiet")

    @cached_property
    def shared(self):
        """A folder outside the checkout, in which commands leave marks for the test."""
        (self.scratch / "shared").mkdir()
        return self.scratch / "shared"

    @property
    def sharing(self):
        """The [workspace] table that opens `shared` to the sandbox."""
        return f'[workspace]\nwritable = ["{self.shared}"]\n'

    def prepare(self, script, files=STARTER, settings=CHECKS, api="openai-chat"):
        """Commit `files`, and a depute.toml of `settings` in which each agent of the script has its own model."""
        self.model.script = script
        self.configure(settings, api)
        self.commit(files)

    def configure(self, settings, api="openai-chat"):
        """Unless the test is about them, there is one check that always passes, and no review."""
        checks = "" if re.search(r"(?m)^\s*\[?checks\b", settings) else '[checks]\ntest = "true"\n'
        review = "" if "reviewer" in self.model.script else "[review]\nenabled = false\n"
        self.write({"depute.toml": f"{settings}\n{checks}{review}{self.model.settings(api)}"})

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "By hand")

    def hook(self, name, script):
        self.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
        (self.root / ".git" / "hooks" / name).chmod(0o755)

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commits(self):
        return int(self.git("rev-list", "--count", f"main..{BRANCH}"))

    def files(self, revision=BRANCH):
        return set(self.git("ls-tree", "-rz", "--name-only", revision).strip("\0").split("\0"))

    def show(self, path, revision=BRANCH):
        return self.git("show", f"{revision}:{path}")

    def document(self, name):
        return self.root / ".depute" / "works" / "WORK-01" / name

    def start(self, *args, **options):
        self.processes.append(Process(list(args), self.cwd, self.env, self.scratch, **options))
        return self.processes[-1]

    def depute(self, *args, expect=0, **options):
        process = self.start(*args, **options)
        outcome = Outcome(process.wait(), process.stdout, process.stderr)
        assert "Traceback" not in outcome.stderr, outcome.stderr
        assert outcome.code == expect, f"exit {outcome.code}\n{outcome.stdout}\n{outcome.stderr}"
        return outcome

    def auto(self, *args, expect=0):
        return self.depute("work", "Add the parts.", "--auto", "--json", *args, expect=expect)

    def gated(self, expect=0):
        """Start a work, approve its requirement and its plan, and return where it then stops."""
        self.depute("work", "Add the parts.", expect=3)
        self.depute("approve", "WORK-01", expect=3)
        return self.depute("approve", "WORK-01", "--json", expect=expect)

    def status(self, run="WORK-01"):
        return self.depute("status", run, "--json")

    def events(self, run="WORK-01", *args):
        return [json.loads(line) for line in self.depute("log", run, "--json", *args).stdout.splitlines()]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
