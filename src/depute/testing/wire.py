"""The scripted model's wire formats: Chat Completions, Responses and Anthropic Messages, streamed or not."""

import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from depute.testing.script import Request, ToolCall

Json = dict[str, Any]
Ending = Literal["whole", "cut_off", "refused", "broken_off"]

# Claude Code inserts this as an assistant message when it resumes a conversation.
_FILLER = "No response requested."
# The start of the tool output that an agent program gets when it submits its result.
_RECEIVED = "Received. Your work is over"


@dataclass(frozen=True)
class Answer:
    """A reply of the scripted model, ready to be encoded in any of the protocols."""

    model: str
    text: str
    calls: Sequence[ToolCall]
    ending: Ending
    tokens_in: int
    tokens_out: int


def read(body: Json, model: str, key: str) -> Request:
    """Parse the body of a request in any of the three protocols."""
    items = body.get("messages") or body.get("input") or []
    texts: dict[str, list[str]] = {"system": [_text(body.get("system") or body.get("instructions"))]}
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    # For the models that it knows, Codex lists its tools among the messages.
    tools = [tool for holder in [body, *items] for tool in holder.get("tools") or []]
    roles = []
    for item in items:
        for role, text in _parts(item):
            texts.setdefault(role, []).append(text)
            roles.append(role)
    turn_roles = [role for role in roles if role != "system"]
    last_output = texts["tool"][-1] if turn_roles[-1:] == ["tool"] else ""
    return Request(
        model=model,
        prompt="\n".join(filter(None, texts["system"])),
        messages=texts.get("user", []),
        outputs=texts.get("tool", []),
        turn=sum(role == "assistant" for role, _ in groupby(roles)),
        tools=[name for tool in tools for name in _names(tool)],
        after_result=_RECEIVED in last_output,
        key=key,
        body=body,
    )


def _names(tool: Json) -> list[str]:
    """Return a tool's name, or for a namespace the names of its tools, each as `namespace.name`."""
    if tool.get("type") == "namespace":
        prefix = "" if tool["name"] == "functions" else f"{tool['name']}."
        return [prefix + each["name"] for each in tool["tools"]]
    return [tool.get("function", tool).get("name", "")]


def _parts(item: Json) -> Iterator[tuple[str, str]]:
    """Yield the role and the text of each part of one message."""
    role, content = item.get("role", "assistant"), item.get("content")
    if item.get("type", "").endswith("_output"):
        yield "tool", _text(item.get("output"))
    elif role == "user" and isinstance(content, list):
        for block in content:
            if block["type"] == "tool_result":
                yield "tool", _text(block.get("content"))
            else:
                yield "user", _text([block])
    elif _text(content) != _FILLER:
        yield "system" if role == "developer" else role, _text(content)


def _text(content: str | list[Json] | None) -> str:
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content or [])


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def _sse(events: Sequence[Json]) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def chat_completions(answer: Answer, stream: bool) -> str:
    """Encode an answer in OpenAI's Chat Completions protocol."""
    calls = [
        {"index": n, "id": _id("call"), "type": "function", "function": _function(call)}
        for n, call in enumerate(answer.calls)
    ]
    message = {"role": "assistant", "content": answer.text or None} | ({"tool_calls": calls} if calls else {})
    reasons = {"whole": "tool_calls" if calls else "stop", "cut_off": "length", "refused": "content_filter"}
    choice = {"index": 0, "delta" if stream else "message": message, "finish_reason": reasons.get(answer.ending)}
    usage = {"prompt_tokens": answer.tokens_in, "completion_tokens": answer.tokens_out}
    completion = {
        "id": _id("chatcmpl"),
        "object": "chat.completion.chunk" if stream else "chat.completion",
        "created": 1,
        "model": answer.model,
        "choices": [choice],
        "usage": {**usage, "total_tokens": sum(usage.values())},
    }
    end = "" if answer.ending == "broken_off" else "data: [DONE]\n\n"
    return f"data: {json.dumps(completion)}\n\n{end}" if stream else json.dumps(completion)


def _function(call: ToolCall) -> Json:
    namespace, _, name = call.name.rpartition(".")
    return {"name": name, "arguments": json.dumps(call.arguments)} | ({"namespace": namespace} if namespace else {})


def messages(answer: Answer, stream: bool) -> str:
    """Encode an answer in Anthropic's Messages protocol."""
    blocks: list[Json] = [
        {"type": "tool_use", "id": _id("toolu"), "name": call.name, "input": call.arguments} for call in answer.calls
    ]
    if answer.text:
        blocks.append({"type": "text", "text": answer.text})
    reasons = {"whole": "tool_use" if answer.calls else "end_turn", "cut_off": "max_tokens", "refused": "refusal"}
    ending = {"stop_reason": reasons.get(answer.ending), "stop_sequence": None}
    usage = {"input_tokens": answer.tokens_in, "output_tokens": answer.tokens_out}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": answer.model, "usage": usage}
    if not stream:
        return json.dumps({**message, **ending, "content": blocks})
    start = {"type": "message_start", "message": {**message, "content": []}}
    body = [event for index, block in enumerate(blocks) for event in _block_events(index, block)]
    end: list[Json] = [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return _sse([start, *body] if answer.ending == "broken_off" else [start, *body, *end])


def _block_events(index: int, block: Json) -> Iterator[Json]:
    is_text = block["type"] == "text"
    blank: Json = {"text": ""} if is_text else {"input": {}}
    yield {"type": "content_block_start", "index": index, "content_block": block | blank}
    if is_text:
        delta = {"type": "text_delta", "text": block["text"]}
    else:
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


def responses(answer: Answer, stream: bool) -> str:
    """Encode an answer in OpenAI's Responses protocol."""
    text = [{"type": "output_text", "text": answer.text, "annotations": []}]
    output: list[Json] = [
        {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), **_function(call)} for call in answer.calls
    ]
    if answer.text:
        output.append(
            {"type": "message", "id": _id("msg"), "role": "assistant", "status": "completed", "content": text}
        )
    usage = {
        "input_tokens": answer.tokens_in,
        "output_tokens": answer.tokens_out,
        "total_tokens": answer.tokens_in + answer.tokens_out,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    begun = {"id": _id("resp"), "object": "response", "created_at": 1, "model": answer.model, "output": []}
    finished = begun | {"status": "completed", "output": output, "usage": usage}
    if reason := {"cut_off": "max_output_tokens", "refused": "content_filter"}.get(answer.ending):
        finished |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    if not stream:
        return json.dumps(finished)
    items = [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(output)]
    start, end = (
        {"type": "response.created", "response": begun},
        {"type": f"response.{finished['status']}", "response": finished},
    )
    return _sse([start, *items] if answer.ending == "broken_off" else [start, *items, end])


PROTOCOLS = {"/chat/completions": chat_completions, "/messages": messages, "/responses": responses}
