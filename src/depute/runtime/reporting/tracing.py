"""Turning OpenTelemetry tracing on for a run. Nothing is imported or sent unless the user has named a collector."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from depute.errors import DeputeError
from depute.journal.changes import changing
from depute.journal.events import Noted
from depute.journal.store import Journal

if TYPE_CHECKING:
    from depute.runtime.reporting.otel import Trace

ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
PROTOCOLS = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")


@asynccontextmanager
async def traced(journal: Journal, run: str) -> AsyncIterator[None]:
    trace = _trace(journal, run) if _first(ENDPOINTS) and os.environ.get("OTEL_TRACES_EXPORTER") != "none" else None
    if trace is None:
        yield
        return
    following = asyncio.create_task(_follow(trace))
    try:
        yield
    finally:
        following.cancel()
        with suppress(Exception):  # A fault in tracing must not stop the run.
            trace.end()
        await asyncio.to_thread(trace.flush)


def _trace(journal: Journal, run: str) -> "Trace | None":
    try:
        from depute.runtime.reporting.otel import Trace

        if (protocol := _first(PROTOCOLS) or "http/protobuf") == "http/protobuf":
            return Trace(journal, run)
        why = f"depute speaks http/protobuf, and not {protocol}"
    except ImportError:
        why = "install depute with its extra `otel`"
    except Exception as error:
        why = f"check the OTEL_ variables ({type(error).__name__})"
    with changing(journal, run) as change:
        change.add_event(Noted(text=f"An OpenTelemetry endpoint is set, and no spans are sent: {why}."))
    return None


async def _follow(trace: "Trace") -> None:
    with suppress(DeputeError):
        while True:
            await asyncio.sleep(1)
            trace.catch_up()


def _first(variables: tuple[str, ...]) -> str:
    return next(filter(None, map(os.environ.get, variables)), "")
