"""A real `depute ui`, with an HTTP client that has signed in to it."""

import json
import re

import httpx2

from depute.journal.changes import changing, create_run
from depute.journal.events import ThreadStarted
from depute.journal.store import Journal

from support.project import wait_for

PATIENCE_MS = 90_000


class Dashboard:
    def __init__(self, project):
        self.process = project.start("ui", "--json")
        wait_for(lambda: self.process.stdout.endswith("\n"))
        self.url = json.loads(self.process.stdout)["url"]
        self.origin = self.url.partition("/?")[0]
        self.client = httpx2.Client(timeout=60)
        self.entry = self.client.get(self.url)
        self.home = self.origin + self.entry.headers["location"]

    def get(self, path="", **options):
        return self.client.get(self.home + path, **options)

    def hidden_fields(self):
        return dict(re.findall(r'name="(key|once)" value="(.*?)"', self.get().text))

    def post(self, path="", **fields):
        return self.client.post(self.home + path, data=self.hidden_fields() | fields, headers={"Origin": self.origin})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def journal_of(project):
    return Journal(project.root / ".git" / "depute")


def made_up_run(project, kind="job", title="Made up", **summary):
    """For states that would take a real run minutes to reach. Returns a way to write more of it."""
    journal = journal_of(project)
    pins = {"request": {"text": title, "base": "", "root": str(project.root)}}
    pins["job"] = {"job": {"kind": "agent", "agent": "worker", "text": title}, "folder": str(project.root)}
    run = create_run(journal, kind, title, pins)
    with changing(journal, run) as change:
        change.set_run(state="done", summary=summary)
    return lambda: changing(journal, run)


def add_thread(change, key, agent="worker", parent=None, label="", model="local:any"):
    names = {"agent": agent, "entry": agent, "version": "1", "engine": "api", "model": model, "label": label}
    return change.add_thread(key, ThreadStarted(**names, parent=parent, depth=bool(parent) + 0), None)
