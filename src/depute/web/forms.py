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
from depute.pipeline.state.request import LONGEST, WorkOptions
from depute.runtime import gates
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


class FormRunner:
    """Carries out each form once, however often it is sent. Each load of a page gives its forms a new `once` field."""

    def __init__(self, background: BackgroundRuns) -> None:
        self._background = background
        self._taken: dict[bytes, asyncio.Future[str]] = {}

    async def carry_out(self, form: Posted) -> str:
        """Carry out the form's action, and return the id of its run."""
        if form["do"] not in _ACTIONS or not form["once"]:
            raise HTTPException(400, "The form is not one of the dashboard's.")
        name = hashlib.sha256(repr(form.fields).encode()).digest()
        if name not in self._taken:
            if len(self._taken) >= REMEMBERED:
                del self._taken[next(iter(self._taken))]
            acting = run_in_threadpool(lambda: _ACTIONS[form["do"]](self._background, form).id)
            self._taken[name] = asyncio.ensure_future(acting)
        try:
            return await asyncio.shield(self._taken[name])
        except Exception:
            self._taken.pop(name, None)  # The person may mend the cause, and send the same again.
            raise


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


_ACTIONS: dict[str, Callable[[BackgroundRuns, Posted], RunRef]] = {
    "start": _start,
    "approve": lambda background, form: _reply(background, form, gates.approval),
    "reject": lambda background, form: _reply(background, form, lambda _: gates.rejection(form["note"])),
    "answer": lambda background, form: _reply(
        background,
        form,
        lambda gate: gates.choice(gate, _choice(form), form["note"].strip(), literal=not form["option"]),
    ),
    "resume": lambda background, form: background.resume(form["run"]),
    "cancel": lambda background, form: background.cancel(form["run"]),
    "revise": lambda background, form: background.revise(form["run"], form["words"], auto=bool(form["auto"])),
    "overturn": lambda background, form: background.overturn(
        form["run"], form["about"], _choice(form), auto=bool(form["auto"]), literal=not form["option"]
    ),
}
