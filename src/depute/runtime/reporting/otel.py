"""One drive of a run as an OpenTelemetry trace, by the GenAI conventions.

It is a view of the journal, so it is the same on every engine. It holds names, times and counts, and no content.
"""

import logging
import os
from dataclasses import dataclass, field
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.util.types import AttributeValue

from depute.journal import events
from depute.journal.records import EventRecord, ThreadRecord
from depute.journal.store import Journal

EXPORT_SECONDS = 5

_TIMEOUTS = {"OTEL_EXPORTER_OTLP_TIMEOUT", "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT"}
_MAKERS = {"claude-code": "anthropic", "codex": "openai"}

_Attributes = dict[str, AttributeValue | None]


@dataclass
class _Working:
    """A thread, from when it starts or wakes until it ends or waits."""

    span: Span
    model: _Attributes
    last: float
    calls: dict[str, float] = field(default_factory=dict)
    """When each tool call began, by its id."""


class Trace:
    """Turns a run's new events into spans, and exports them."""

    def __init__(self, journal: Journal, run: str) -> None:
        logging.getLogger("opentelemetry").addHandler(logging.NullHandler())  # Keep its retries off the terminal.
        timeout = None if os.environ.keys() & _TIMEOUTS else EXPORT_SECONDS
        named = {"service.name": os.environ.get("OTEL_SERVICE_NAME") or "depute", "service.version": version("depute")}
        self._provider = TracerProvider(resource=Resource.create(named), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(timeout=timeout), max_queue_size=65_536))
        self._tracer = self._provider.get_tracer("depute", version("depute"))
        self._journal = journal
        self._run = run
        self._seen = journal.last_seq(run)
        self._working: dict[str, _Working] = {}
        workflow = run.partition("-")[0].lower()
        self._root = self._start("invoke_workflow", workflow, None, None, {"gen_ai.workflow.name": workflow})

    def catch_up(self) -> None:
        for record in self._journal.events(self._run, after=self._seen):
            self._seen = record.seq
            if record.thread and not record.type.startswith("gate_"):
                self._take(record, record.thread)
            elif not (event := events.decode(record)).detail:
                facts = {f"depute.{name}": getattr(event, name, None) for name in ("task", "attempt", "stage", "gate")}
                self._root.add_event(f"depute.{record.type}", _known(facts), _nanoseconds(record.time))

    def end(self) -> None:
        self.catch_up()
        for working in self._working.values():
            working.span.end()
        state = self._journal.run(self._run).state
        self._root.set_attribute("depute.state", state)
        _end(self._root, None, "failed" if state == "failed" else "")

    def flush(self) -> None:
        """Send the remaining spans. This blocks until the collector answers or the exporter times out."""
        self._provider.shutdown()

    def _take(self, record: EventRecord, thread: str) -> None:
        working, event = self._wake(thread, record.time), events.decode(record)
        match event:
            case events.Reply():
                self._chat(working, event, record.time)
                working.calls |= dict.fromkeys((call.id for call in event.calls), record.time)
            case events.ToolStarted():
                working.calls[event.call] = record.time
            case events.ToolResult():
                began = working.calls.pop(event.call, working.last)
                named: _Attributes = {"gen_ai.tool.name": event.name, "gen_ai.tool.call.id": event.call}
                span = self._start("execute_tool", event.name, working.span, began, named)
                _end(span, record.time, "tool_error" if event.failed else "")
            case events.ThreadEnded() | events.ThreadChanged(state="waiting") | events.Restarted():
                state = getattr(event, "state", "restarted")
                working.span.set_attribute("depute.state", state)
                _end(self._working.pop(thread).span, record.time, "failed" if state == "failed" else "")
            case _:
                pass
        working.last = record.time

    def _wake(self, name: str, time: float) -> _Working:
        if name not in self._working:
            thread = self._journal.thread(self._run, name)
            parent = self._wake(thread.parent, time).span if thread.parent else self._root
            model = self._model_of(thread) | {"gen_ai.conversation.id": f"{self._run}/{name}"}
            agent: _Attributes = {"gen_ai.agent.name": thread.agent, "gen_ai.agent.version": thread.version}
            span = self._start("invoke_agent", thread.agent, parent, time, model | agent | {"depute.task": thread.task})
            self._working[name] = _Working(span, model, time)
        return self._working[name]

    def _model_of(self, thread: ThreadRecord) -> _Attributes:
        choice = self._journal.events(self._run, thread=thread.id, only=["thread_started", "restarted"])[-1].data
        provider, _, model = choice["model"].partition(":")
        provider, model = (provider, model) if model else (choice["engine"], provider)
        return {"gen_ai.provider.name": _MAKERS.get(provider, provider), "gen_ai.request.model": model}

    def _chat(self, working: _Working, reply: events.Reply, time: float) -> None:
        usage: _Attributes = {
            "gen_ai.usage.input_tokens": reply.usage.input_tokens,
            "gen_ai.usage.output_tokens": reply.usage.output_tokens,
            "depute.cost_usd": reply.usage.cost_usd,
        }
        began = working.last if reply.seconds is None else max(time - reply.seconds, working.last)
        model = str(working.model["gen_ai.request.model"])
        _end(self._start("chat", model, working.span, began, working.model | usage), time)

    def _start(self, operation: str, name: str, parent: Span | None, time: float | None, more: _Attributes) -> Span:
        return self._tracer.start_span(
            f"{operation} {name}".strip(),
            trace.set_span_in_context(parent) if parent else None,
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            _known({"gen_ai.operation.name": operation, "depute.run": self._run, **more}),
            start_time=_nanoseconds(time),
        )


def _end(span: Span, time: float | None, error: str = "") -> None:
    if error:
        span.set_status(StatusCode.ERROR)
        span.set_attribute("error.type", error)
    span.end(_nanoseconds(time))


def _known(attributes: _Attributes) -> dict[str, AttributeValue]:
    return {name: value for name, value in attributes.items() if value is not None}


def _nanoseconds(time: float | None) -> int | None:
    return None if time is None else int(time * 1e9)
