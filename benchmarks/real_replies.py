"""Serve recorded replies of real models to the `api` engine: `real_replies.py FOLDER_OF_VCR_CASSETTES`.

Each reply opens a thread of its own. The driver is killed once all are stored, and the run is resumed. This prints how
many were classified rightly, priced, and sent back unchanged, and then what became of each recorded error.
"""

import argparse
import json
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL

import recordings
from recordings import Recording
from scratch import Repository, repository

from depute.journal.records import EventRecord
from depute.journal.store import Journal
from depute.testing import Raw, Reply, Request, Result, ScriptedModel

FLOW = """\
import json
from pathlib import Path

from pydantic import BaseModel

from depute import ThreadFailed


class Done(BaseModel):
    all_replayed: bool


async def main(flow):
    async def ask(row):
        try:
            await flow.agent(row[1], f"Recording {row[0]}.", result=Done)
        except ThreadFailed:
            pass

    await flow.map(json.loads(Path("rows.json").read_text()), ask)
"""
LIMITS = "[limits]\nthreads = 5000\nrequests = 99999\ncost_usd = 99999\n"


def number_of(text: str) -> int:
    return int(re.findall(r"Recording (\d+)\.", text)[0])


def project(model: ScriptedModel, served: list[Recording]) -> AbstractContextManager[Repository]:
    """A repository with an agent for each recorded model, and a script that asks for every recording."""
    agents = {pair: f"agent-{number}" for number, pair in enumerate({(each.api, each.model) for each in served})}
    files = {
        f".claude/agents/{name}.md": f"---\nname: {name}\ndescription: x\ntools: Read\nmodel: {api}:{real}\n---\nGo.\n"
        for (api, real), name in agents.items()
    }
    rows = [(number, agents[each.api, each.model]) for number, each in enumerate(served)]
    # This spelling of loopback is taken for a remote server, whose requests are billed.
    url = model.url_for("recorded").replace("127.0.0.1", "127.1")
    providers = "".join(
        f'[providers.{api}]\napi = "{api}"\nbase_url = "{url}"\napi_key_env = "LANG"\n'
        for api in recordings.PROTOCOLS.values()
    )
    return repository(model, files | {"flow.py": FLOW, "rows.json": json.dumps(rows)}, LIMITS + providers)


def start(made: Repository) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["depute", "flow", "flow.py"], cwd=made.root, env=made.env, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL
    )


def as_asked(recording: Recording, request: Request) -> Raw:
    if request.body.get("stream"):
        return Raw(recording.stream or recordings.as_stream(recording.body), "text/event-stream")
    return Raw(json.dumps(recording.body, default=str))


def replay_completions(served: list[Recording]) -> None:
    resumed, sent_back = threading.Event(), dict[int, Request]()

    def reply(request: Request) -> Reply:
        if not request.tools:
            return "These are my notes."
        if "Recording" not in request.text:  # The reply held the provider's own summary, in place of the history.
            return Result(all_replayed=True)
        number = number_of(request.text)
        if len(request.messages) == 1 and not request.turn:
            return as_asked(served[number], request)
        if resumed.is_set():
            sent_back.setdefault(number, request)
        resumed.wait()
        return Result(all_replayed=True)

    with ScriptedModel({"recorded": reply}) as model, project(model, served) as made:
        with start(made) as driver:
            count = -1
            while count != len(model.requests) or not count:
                if driver.poll() is not None:
                    sys.exit(f"depute ended with exit code {driver.returncode} before all replies were stored.")
                count = len(model.requests)
                time.sleep(10)
            driver.kill()
        resumed.set()
        made.depute("resume", "RUN-01")
        first = first_replies(made)
    report(served, first, sent_back)


def stored(made: Repository) -> list[EventRecord]:
    return Journal(made.root / ".git" / "depute").events("RUN-01")


def first_replies(made: Repository) -> dict[int, recordings.Json]:
    numbers, first = {}, {}
    for event in stored(made):
        if event.type == "message" and event.thread not in numbers:
            numbers[event.thread] = number_of(event.data["text"])
        elif event.type == "reply":
            first.setdefault(numbers[event.thread], event.data)
    return first


def report(served: list[Recording], first: dict[int, recordings.Json], sent_back: dict[int, Request]) -> None:
    counts: Counter[str] = Counter()
    for number, each in enumerate(served):
        reply = first[number]
        price = "estimated" if reply["usage"]["estimated_requests"] else "listed"
        counts.update([each.api, f"ending {each.ending}", f"price {price if reply['usage']['cost_usd'] else 'none'}"])
        faults = [f"taken for {reply['ending']}"] if reply["ending"] != each.ending else []
        if each.ending != "refused" and not (number in sent_back and sent_back[number].turn):
            counts["replaced by a summary"] += 1
        elif each.ending != "refused":
            counts.update({f"with {kind}" for kind, _ in each.parts})
            body = sent_back[number].body
            faults += {f"{kind} changed" for kind, value in each.parts if not recordings.holds(body, value)}
        counts["wrong" if faults else "right"] += 1
        if faults:
            print(f"{each.host} in {each.file}: {', '.join(faults)}")
    print(*(f"{count:5} {name}" for name, count in sorted(counts.items())), sep="\n")


def replay_error(error: Recording) -> str:
    """What a run says once it has got this error."""

    def reply(_: Request) -> Reply:
        is_first = len(model.requests) == 1
        return Raw(json.dumps(error.body), status=error.status) if is_first else Result(all_replayed=True)

    with ScriptedModel({"recorded": reply}) as model, project(model, [replace(error, model="m")]) as made:
        start(made).wait()
        events, status = stored(made), made.depute("status", "RUN-01")
    if any(event.type == "provider_paused" for event in events):
        return "waited out"
    failures = [event.data["reason"] for event in events if event.type == "thread_ended"]
    return f"paused: {status['reason']}" if status["state"] == "paused" else f"failed its thread: {failures[0]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a clone of pydantic-ai")
    clone = parser.parse_args().clone
    found = list(recordings.read(clone))
    if not found:
        parser.error(f"{clone} holds no recorded replies")
    replay_completions([each for each in found if not each.is_error])
    for error in (each for each in found if each.is_error):
        print(f"{error.status} from {error.host}: {replay_error(error)[:200]}")


if __name__ == "__main__":
    main()
