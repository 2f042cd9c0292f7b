"""Telling a person that a run waits, is done or has failed. No failure here ever stops a run."""

import asyncio
import json
from contextlib import suppress
from typing import Literal

from depute import variables
from depute.config import Settings
from depute.errors import DeputeError, UsageError
from depute.journal.changes import changing
from depute.journal.events import Noted, ProviderPaused
from depute.journal.records import Gate, Json
from depute.journal.store import Journal
from depute.runtime.reporting.status import Status
from depute.text import one_line
from depute.workspace.location import Location
from depute.workspace.processes.environment import Environment
from depute.workspace.processes.shell import Shell

Occasion = Literal["waiting", "done", "failed"]

PATIENCE = 15
"""Seconds for one notification, with all its tries."""

PAUSES = (0, 1, 3)
"""Seconds to wait before each try of a webhook."""


class _Undelivered(Exception):
    pass


class Notifier:
    """Sends a run's notifications in the background, through the command or the webhook in `notify`."""

    def __init__(self, journal: Journal, run: str, settings: Settings, location: Location) -> None:
        self._journal = journal
        self._run = run
        self._settings = settings
        self._location = location
        self._seen = journal.last_seq(run)
        self._sending: dict[str, asyncio.Task[None]] = {}

    def gate_opened(self, gate: Gate) -> None:
        """Notify once for each gate, however often the run is resumed, and even while other tasks go on."""
        key = f"notified {gate.id}"
        if self._settings.notify and key not in self._sending and not self._journal.step(self._run, key):
            self._sending[key] = asyncio.create_task(self._send("waiting", gate, key))

    def run_stopped(self, occasion: Occasion) -> None:
        if self._settings.notify:
            self._sending[occasion] = asyncio.create_task(self._send(occasion))

    async def watch_for_outages(self) -> None:
        """Notify of each long pause of a provider, until cancelled. It reads the journal, so it sees workers' too."""
        while self._settings.notify:
            await asyncio.sleep(1)
            with suppress(DeputeError):
                for record in self._journal.events(self._run, after=self._seen, only=[ProviderPaused.type]):
                    self._seen, paused = record.seq, ProviderPaused.model_validate(record.data)
                    if paused.is_long:
                        news = f"waits, and goes on by itself: {paused.describe()}"
                        self._sending[f"pause {record.seq}"] = asyncio.create_task(self._send("waiting", news=news))

    async def finish(self) -> None:
        await asyncio.gather(*self._sending.values())

    async def _send(self, occasion: Occasion, gate: Gate | None = None, key: str = "", news: str = "") -> None:
        assert self._settings.notify
        deliver = self._post if self._settings.webhook else self._execute
        with suppress(DeputeError):  # If the journal is down, the driver reports that.
            try:
                async with asyncio.timeout(PATIENCE):
                    await deliver(self._settings.notify, self._message(occasion, gate, news))
            except Exception as error:
                why = str(error).rstrip(".") if isinstance(error, _Undelivered | UsageError) else type(error).__name__
                with changing(self._journal, self._run) as change:
                    change.add_event(Noted(text=f'The "{occasion}" notification was not delivered: {why}.'))
            else:
                with changing(self._journal, self._run) as change:
                    if key:
                        change.add_step(key, "notified", None)

    def _message(self, occasion: Occasion, gate: Gate | None, news: str) -> Json:
        status = Status.of(self._journal, self._run)
        run, facts, project = status.run, status.as_json(), self._location.root.name
        text = one_line(f"{run.id} in {project} ({run.title}) {news or _news(occasion, gate, facts)}", 500)
        return {
            "event": occasion,
            "text": _harmless(text),
            "project": project,
            "gate": gate and gate.id,
            **{name: facts[name] for name in ("id", "title", "state", "verified", "branch", "pull", "usage")},
        }

    async def _execute(self, command: str, message: Json) -> None:
        """Run the command outside the sandbox, which hides the desktop. A model's text goes only into variables."""
        told = {"DEPUTE_EVENT": message["event"], "DEPUTE_RUN": message["id"], "DEPUTE_TEXT": message["text"]}
        with Shell(self._location.root, Environment.of_the_user(self._settings)) as shell:
            done = await shell.execute(
                ["bash", "-c", command], PATIENCE + 1, told | {"DEPUTE_JSON": json.dumps(message)}
            )
        if not done.ok:
            raise _Undelivered(f"the command failed ({done.ending}) {one_line(done.output, 200)}".strip())

    async def _post(self, template: str, message: Json) -> None:
        """Post to the webhook. No error names the address, because the address is often a secret."""
        import httpx2  # Slow to import, and few runs have a webhook.

        url, fault = variables.expand(template, "`notify`").strip(), ""
        for pause in PAUSES:
            await asyncio.sleep(pause)
            try:
                async with httpx2.AsyncClient(timeout=PATIENCE) as client:
                    status = (await client.post(url, json=message)).status_code
            except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
                fault = f"the webhook could not be reached ({type(error).__name__})"
                continue
            if status < 300:
                return
            fault = f"the webhook answered {status}"
            if status < 500 and status != 429:
                break
        raise _Undelivered(fault)


def _news(occasion: Occasion, gate: Gate | None, facts: Json) -> str:
    if gate:
        return f"waits for you at {gate.id} ({gate.question.kind}): {gate.question.summary}"
    if occasion == "done" and facts["branch"]:
        return "is done, verified" if facts["verified"] else "is done, not verified"
    if occasion == "done":
        return "is done"
    return f"{'has failed' if occasion == 'failed' else 'is paused'}: {facts['reason']}"


def _harmless(text: str) -> str:
    """Replace the characters that chats and desktops would read as mentions, links or markup."""
    return text.translate({ord("<"): "\u2039", ord(">"): "\u203a", ord("@"): "\uff20"}).replace("](", "] (")
