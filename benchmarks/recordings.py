"""Reads models' replies from VCR cassettes, and says what each one means without any of depute's code."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

Json = dict[str, Any]

PROTOCOLS = {"/chat/completions": "openai-chat", "/responses": "openai-responses", "/messages": "anthropic"}
_LAST_EVENTS = ("response.completed", "response.incomplete")
_TEXT_DELTAS = ("text", "thinking", "signature", "partial_json")


@dataclass(frozen=True)
class Recording:
    file: str
    host: str
    api: str
    model: str
    status: int
    body: Json
    stream: str
    """The events as they were recorded, if the reply was streamed."""

    @property
    def is_error(self) -> bool:
        return self.status != 200 or not any(self.body.get(key) is not None for key in ("choices", "output", "content"))

    @property
    def parts(self) -> list[tuple[str, object]]:
        """The kind and the value of each thing that the model said, and that must go back to it."""
        read = {"openai-chat": _chat_parts, "openai-responses": _responses_parts, "anthropic": _anthropic_parts}
        return [(kind, value) for kind, value in read[self.api](self.body) if value and str(value).strip()]

    @property
    def ending(self) -> str:
        choice = (self.body.get("choices") or [{}])[0]
        incomplete = (self.body.get("incomplete_details") or {}).get("reason")
        reason = choice.get("finish_reason") or self.body.get("stop_reason") or incomplete
        kinds = {kind for kind, _ in self.parts}
        if reason in ("content_filter", "refusal") or "refusal" in kinds:
            return "refused"
        if reason in ("length", "max_tokens", "max_output_tokens", "pause_turn", "model_context_window_exceeded"):
            return "cut_off"
        return "whole" if kinds & {"text", "call"} else "empty"


def read(folder: Path) -> Iterator[Recording]:
    """Each reply in the protocols of `[providers]`, but for streamed Chat Completions, which `api` never asks for."""
    for file in sorted(folder.rglob("*.yaml")):
        with suppress(yaml.YAMLError, AttributeError, KeyError, ValueError):  # It is some other kind of file.
            for exchange in yaml.load(file.read_bytes(), yaml.CSafeLoader).get("interactions", []):
                request, response = exchange["request"], exchange["response"]
                url, asked, body = urlsplit(request["uri"]), request.get("parsed_body"), response.get("parsed_body")
                api = next((api for suffix, api in PROTOCOLS.items() if url.path.endswith(suffix)), None)
                stream = (response.get("body") or {}).get("string") or ""
                stream = stream.decode(errors="replace") if isinstance(stream, bytes) else stream
                body = body or _assembled(stream)
                if api and isinstance(asked, dict) and isinstance(body, dict) and not asked.get("background"):
                    # Under its own name, one of OpenAI's newest models is not offered tools over Chat Completions.
                    model = "unnamed" if api == "openai-chat" else asked.get("model") or "unnamed"
                    yield Recording(file.name, url.netloc, api, model, response["status"]["code"], body, stream)


def _assembled(stream: str) -> Json | None:
    """The whole reply that a stream of the Responses or the Messages protocol spells."""
    events = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith("data: {")]
    if not events or events[0].get("type") != "message_start":
        return next((each["response"] for each in events if each.get("type") in _LAST_EVENTS), None)
    message = events[0]["message"]
    for event in events:
        if event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = message["content"][-1]
            block |= {key: (block.get(key) or "") + new for key, new in event["delta"].items() if key in _TEXT_DELTAS}
        elif event["type"] == "message_delta":
            message |= event["delta"] | {"usage": message["usage"] | event["usage"]}
    for block in message["content"]:
        if text := block.pop("partial_json", ""):
            block["input"] = json.loads(text)
    return dict(message)


def as_stream(message: Json) -> str:
    """An unstreamed reply of the Messages protocol as the events that would have carried it."""
    events: list[Json] = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        start = block | {"input": {}} if "input" in block else block
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        if "input" in block:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    ending = {key: message.get(key) for key in ("stop_reason", "stop_details")}
    events += [{"type": "message_delta", "delta": ending, "usage": message["usage"]}, {"type": "message_stop"}]
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each, default=str)}\n\n" for each in events)


def _chat_parts(body: Json) -> Iterator[tuple[str, object]]:
    message = body["choices"][0]["message"]
    content = message.get("content")
    for block in content if isinstance(content, list) else [{"text": content}]:
        yield from (("text", piece.strip()) for piece in re.split("</?think>", block.get("text") or ""))
    yield "refusal", message.get("refusal")
    yield "thinking", message.get("reasoning_content") or message.get("reasoning")
    for detail in message.get("reasoning_details") or []:
        yield "signature", detail.get("signature") or detail.get("data")
    for call in message.get("tool_calls") or []:
        yield from _call(call.get("id"), call["function"]["name"], call["function"].get("arguments"))
        yield "signature", (call.get("extra_content") or {}).get("google", {}).get("thought_signature")


def _responses_parts(body: Json) -> Iterator[tuple[str, object]]:
    for item in body["output"]:
        if item["type"] == "function_call":
            yield from _call(item["call_id"], item["name"], item["arguments"])
        elif item["type"] == "tool_search_call" and item.get("execution") == "client":
            yield "call", item["call_id"]
        elif item["type"] == "reasoning":
            yield "signature", item.get("encrypted_content")
            yield from (
                ("thinking", each["text"]) for each in (item.get("summary") or []) + (item.get("content") or [])
            )
        elif item["type"] == "message":
            for block in item["content"]:
                yield from [("text", block.get("text")), ("refusal", block.get("refusal"))]


def _anthropic_parts(body: Json) -> Iterator[tuple[str, object]]:
    for block in body["content"]:
        if block["type"] == "tool_use":
            yield from _call(block["id"], block["name"], block["input"])
        yield from [("text", block.get("text")), ("thinking", block.get("thinking"))]
        yield "signature", block.get("signature") or block.get("data")


def _call(call_id: str | None, name: str, arguments: object) -> list[tuple[str, object]]:
    with suppress(ValueError):  # The client writes arguments anew, with other spaces.
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    return [("call", name), ("call id", call_id), ("arguments", arguments)]


def holds(sent: object, value: object) -> bool:
    """Whether a value is somewhere in a request: as it was, as a piece of a longer text, or as JSON."""
    if sent == value or (isinstance(sent, str) and isinstance(value, str) and value in sent):
        return True
    if isinstance(sent, str) and sent.startswith("{") and not isinstance(value, str):
        with suppress(ValueError):
            return bool(json.loads(sent) == value)
    inner = sent.values() if isinstance(sent, dict) else sent if isinstance(sent, list) else ()
    return any(holds(each, value) for each in inner)
