"""Reads the dashboard's posted forms, and carries out their actions."""

import asyncio
import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from depute import text
from depute.errors import UsageError
from depute.masking import mask
from depute.pipeline.issues.follow_ups import PullOptions
from depute.pipeline.state.request import LONGEST, WorkOptions
from depute.runtime import gates
from depute.steering import actions
from depute.steering.actions import Reply
from depute.steering.background import BackgroundRuns
from depute.steering.run_ref import RunRef
from depute.web.auth import matches

MOST_BYTES = 13 * LONGEST
"""A character is up to 12 bytes in a form, and the longest request must fit."""
MOST_FIELDS = 20


@dataclass(frozen=True)
class Posted:
    """A form's fields as they were posted."""

    fields: tuple[tuple[str, str], ...]

    @classmethod
    async def read(cls, request: Request, key: str) -> Self:
        if request.headers.get("content-type", "").partition(";")[0] != "application/x-www-form-urlencoded":
            raise HTTPException(415, "Only the dashboard's own forms can be posted here.")
        try:
            pairs = parse_qsl((await _body(request)).decode(), errors="strict", max_num_fields=MOST_FIELDS)
            posted = cls(tuple((name, text.decode(value.encode(), name)) for name, value in pairs))
        except (ValueError, UsageError, ClientDisconnect):
            raise HTTPException(400, "The form is not UTF-8 text, or is not one of the dashboard's.") from None
        if not matches(posted["key"], key):
            raise HTTPException(403, "The form is not from this dashboard. Load the page again.")
        return posted

    def __getitem__(self, name: str) -> str:
        """A field's value, or an empty string if it was left out."""
        return dict(self.fields).get(name, "")

    @property
    def name(self) -> str:
        """A digest of all the fields, which is the same if the form is sent twice."""
        return hashlib.sha256(repr(self.fields).encode()).hexdigest()[:24]

    @property
    def form(self) -> str:
        """The id of the form on the page."""
        return "-".join(filter(None, [self["do"], self["run"], self["about"]]))


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise HTTPException(413, f"The form is too large. A request may have up to {LONGEST:,} characters.")
    return bytes(body)


REMEMBERED = 1000


@dataclass(frozen=True)
class Done:
    """A form that has been carried out."""

    run: str
    said: str = ""
    """What to tell the person, on the page that they are on. With nothing to say, they go to the run's page."""


class FormRunner:
    """Carries out each form once, however often it is sent. Each load of a page gives its forms a new `once` field."""

    def __init__(self, background: BackgroundRuns) -> None:
        self._background = background
        self._taken: dict[str, asyncio.Future[Done]] = {}

    async def carry_out(self, form: Posted) -> Done:
        if form["do"] not in _ACTIONS or not form["once"]:
            raise HTTPException(400, "The form is not one of the dashboard's.")
        name = form.name
        if name not in self._taken:
            if len(self._taken) >= REMEMBERED:
                del self._taken[next(iter(self._taken))]
            acting = run_in_threadpool(self._act, form)
            self._taken[name] = asyncio.ensure_future(acting)
        try:
            return await asyncio.shield(self._taken[name])
        except Exception:
            self._taken.pop(name, None)  # The person may mend the cause, and send the same again.
            raise

    def said_to(self, name: str) -> str:
        """What there is to tell of the form with this name."""
        taken = self._taken.get(name)
        return taken.result().said if taken and taken.done() and not taken.exception() else ""

    def _act(self, form: Posted) -> Done:
        outcome = _ACTIONS[form["do"]](self._background, form)
        return Done(outcome.id) if isinstance(outcome, RunRef) else Done(form["run"], mask(outcome))


def _start(background: BackgroundRuns, form: Posted) -> RunRef:
    verify = [line.strip() for line in form["verify"].split("\n") if line.strip()]
    flags = {name: bool(form[name]) for name in ("auto", "quick", "no_checks")}
    return background.start(
        WorkOptions.model_validate({"text": form["words"].strip(), "verify": verify, **flags}), _budget(form)
    )


def _budget(form: Posted) -> float | None:
    if not form["budget"].strip():
        return None
    try:
        dollars = float(form["budget"].strip().removeprefix("$"))
    except ValueError:
        dollars = math.nan
    if not (math.isfinite(dollars) and dollars > 0):
        raise UsageError("The budget is a number of dollars above 0, such as 5 or 0.50.")
    return dollars


def _reply(background: BackgroundRuns, form: Posted, reply: Reply) -> RunRef:
    """Answer the gate that the form names, even if another is open by now."""
    return background.answer(form["run"], form["about"], reply, form["edit"])


def _choice(form: Posted) -> str:
    option, words = form["option"], form["words"].strip()
    if option and words:
        raise UsageError("There is both an option and your own words. Keep one of them.")
    if not (option or words):
        raise UsageError("Pick an option, or answer in your own words.")
    return option or words


def _answer(background: BackgroundRuns, form: Posted) -> RunRef:
    """Words are a note if an option is picked, and else the answer itself."""
    option, words = form["option"], form["words"].strip()
    chosen, note = (option, words) if option else (_choice(form), "")
    return _reply(background, form, lambda gate: gates.choice(gate, chosen, note, literal=not option))


def _retry(background: BackgroundRuns, form: Posted) -> RunRef:
    task, hint = form["about"] or None, form["note"].strip()
    return background.step_in(form["run"], lambda work: work.retry(task, hint), reload=bool(form["reload"]))


def _send(background: BackgroundRuns, form: Posted) -> RunRef | str:
    if (target := background.target(form["run"])).kind == "work":
        return actions.send(target, form["words"], form["about"] or None)
    return background.follow_up(target.id, form["about"] or None, form["words"])


def _open_pull(background: BackgroundRuns, form: Posted) -> RunRef:
    return background.open_pull(form["run"], PullOptions(merge=bool(form["merge"]), watch=bool(form["watch"])))


_ACTIONS: dict[str, Callable[[BackgroundRuns, Posted], RunRef | str]] = {
    "start": _start,
    "approve": lambda background, form: _reply(background, form, gates.approval),
    "reject": lambda background, form: _reply(background, form, lambda _: gates.rejection(form["note"])),
    "answer": _answer,
    "resume": lambda background, form: background.resume(form["run"], reload=bool(form["reload"])),
    "retry": _retry,
    "skip": lambda background, form: background.step_in(form["run"], lambda work: work.skip(form["about"])),
    "send": _send,
    "sync": lambda background, form: background.sync(form["run"]),
    "pr": _open_pull,
    "merge": lambda background, form: background.merge(form["run"], form["about"], squash=bool(form["squash"])),
    "stop": lambda background, form: background.cancel_thread(form["run"], form["about"]),
    "cancel": lambda background, form: background.cancel(form["run"]),
    "revise": lambda background, form: background.revise(form["run"], form["words"], auto=bool(form["auto"])),
    "overturn": lambda background, form: background.overturn(
        form["run"], form["about"], _choice(form), auto=bool(form["auto"]), literal=not form["option"]
    ),
}
