"""Converts what pydantic-ai returns or raises into a `Reply` event, or into one of the errors of `endings`."""

import json
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress

from pydantic import TypeAdapter
from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart

from depute.engines import endings
from depute.engines.api import text_calls
from depute.engines.endings import Outage
from depute.engines.pricing import Tariff, Tokens
from depute.errors import Paused
from depute.journal.events import Call, Reply, ReplyEnding
from depute.journal.records import Json, Usage
from depute.text import one_line, storable
from depute.tools.arguments import call_of

RESPONSE = TypeAdapter(ModelResponse)

_unpriced: set[tuple[str | None, str | None]] = set()
"""The address and name of each model that pydantic-ai has no price for. A failed lookup scans the whole list."""


def reply_from(
    response: ModelResponse, usage: Usage, tools: Mapping[str, str], used_ids: Collection[str], position: int
) -> Reply:
    """Convert a response to a `Reply`, mending near misses. Raises `Outage` if the response is not a completion.

    `tools` has the real name of each offered tool, and `used_ids` the provider's ids of the thread's earlier calls.
    `position` is the history's length, from which each call gets an id of depute's own.
    """
    ending = endings.of_reply(_stop_reason(response), response.text or "", bool(response.tool_calls))
    if ending == "refused":
        details = response.provider_details or {}
        words = details.get("refusal") or response.text or f"it stopped with {_stop_reason(response)}"
        return Reply(text=storable(words), calls=[], usage=usage, ending=ending, native={"parts": []})
    if ending == "whole" and not response.tool_calls:
        _take_calls_from_text(response, tools)
    for part in response.parts:
        if isinstance(part, TextPart | ThinkingPart):
            part.content = storable(part.content)
    _make_ids_unique(response, used_ids)
    calls = [_call(part, f"{position}.{index}", tools) for index, part in enumerate(response.tool_calls, 1)]
    native = RESPONSE.dump_python(response, mode="json", exclude_none=True, exclude={"usage"})
    return Reply(text=response.text or "", calls=_marked(calls, ending), usage=usage, ending=ending, native=native)


def _stop_reason(response: ModelResponse) -> str | None:
    if response.finish_reason in ("content_filter", "length", "error"):
        return response.finish_reason
    reason = (response.provider_details or {}).get("finish_reason")
    # A stream that ends before its last event has no reason.
    return "error" if reason is None and response.state == "incomplete" else reason


def _take_calls_from_text(response: ModelResponse, tools: Collection[str]) -> None:
    words, calls = text_calls.split(response.text or "", tools)
    if calls:
        others = [part for part in response.parts if not isinstance(part, TextPart)]
        said = [TextPart(words)] if words else []
        response.parts = [*others, *said, *(ToolCallPart(name, arguments, "") for name, arguments in calls)]


def _make_ids_unique(response: ModelResponse, used_ids: Collection[str]) -> None:
    """Some servers repeat their call ids or give none, and then refuse a history in which two results share one."""
    new: set[str] = set()
    for part in response.tool_calls:
        if not part.tool_call_id or part.tool_call_id in new or part.tool_call_id in used_ids:
            part.tool_call_id = uuid.uuid4().hex[:9]  # Mistral's templates take exactly nine letters and digits.
        new.add(part.tool_call_id)


def _call(part: ToolCallPart, call_id: str, tools: Mapping[str, str]) -> Call:
    """Make a `Call` of a part, and leave in the part only arguments that can be stored and sent back."""
    call = call_of(call_id, tools.get(part.tool_name, storable(part.tool_name)), part.args or {})
    part.tool_name = storable(part.tool_name)
    part.args = {} if call.problem or isinstance(call.arguments, str) else storable(part.args)
    return call


def _marked(calls: list[Call], ending: ReplyEnding) -> list[Call]:
    """The last call of a reply that was cut off may parse and still lack its end, so it must not run."""
    if calls and ending == "cut_off":
        return [*calls[:-1], calls[-1].model_copy(update={"problem": endings.CUT_CALL})]
    return calls


def usage_of(response: ModelResponse, tariff: Tariff) -> Usage:
    used = response.usage
    tokens = Tokens(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
    return tariff.usage(tokens, response.model_name, _known_cost(response))


def _known_cost(response: ModelResponse) -> float | None:
    if response.usage.cost is not None:
        return float(response.usage.cost)
    if response.model_name and (model := (response.provider_url, response.model_name)) not in _unpriced:
        try:
            with suppress(ValueError):  # The counts contradict each other.
                return float(response.cost().total_price)
        except LookupError:
            _unpriced.add(model)
    return None


def failure_from(model: str, error: exceptions.AgentRunError) -> BaseException:
    """The exception to raise for a request that failed."""
    details = _error_object(getattr(error, "body", None))
    words = " ".join(dict.fromkeys(str(details[key]) for key in ("message", "code", "type") if details.get(key)))
    status = getattr(error, "status_code", None)
    if status is None and str(details.get("code")).isdecimal():  # A gateway's error inside a 200.
        status = int(details["code"])
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        status = 413
    if status is None and not words and isinstance(error, exceptions.ModelRequestRejectedError):
        # The client knows that the provider would refuse, and has sent nothing.
        advice = (
            'Check the model, and the `api` of its provider, such as "openai-responses". Then resume with --reload.'
        )
        return Paused(f"{model} can't be asked: {one_line(str(error), 400).partition('. Use ')[0]}. {advice}")
    if isinstance(error, exceptions.ModelInvalidResponseError) and details.get("choices"):
        # The next reply is likely to have the same flaw.
        return Outage("broken", f"its reply can't be read: {one_line(str(error), 300)}", may_be_billed=True)
    retry_after = getattr(error, "retry_after", None)
    failure = endings.of_error(model, words or str(error), "Export a valid key.", status, retry_after)
    if status is None and (not words or (isinstance(failure, Outage) and failure.kind == "broken")):
        failure = Outage("down", f"it sent no completion: {one_line(words or str(error), 200)}")
    if isinstance(failure, Outage) and failure.kind == "down":
        # An error that is not the response's own status came after the response had begun.
        failure.may_be_billed = getattr(error, "status_code", None) in (None, 200) or getattr(error, "in_stream", False)
    return failure


def _error_object(body: object) -> Json:
    """The object that holds an error's message, wherever in the body the server put it."""
    if isinstance(body, str):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    body = body[0] if isinstance(body, list) and body else body
    inner = body.get("error") or body if isinstance(body, dict) else {}
    return inner if isinstance(inner, dict) else {"message": inner}
