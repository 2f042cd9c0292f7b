"""The HTTP server behind `ScriptedModel`."""

import json
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from depute.testing import wire
from depute.testing.script import (
    BrokenOff,
    Content,
    CutOff,
    Failure,
    Raw,
    Refused,
    Reply,
    Request,
    Result,
    Script,
    ToolCall,
)

_CHARACTERS_PER_TOKEN = 4
_ENDINGS: dict[type, wire.Ending] = {CutOff: "cut_off", Refused: "refused", BrokenOff: "broken_off"}


class ScriptedModel:
    """Serves a script over the Chat Completions, Responses and Anthropic Messages protocols.

    Use it as a context manager. If a script raises, that request is refused and the error is raised again on exit.
    """

    def __init__(self, script: Script, *, latency: float = 0) -> None:
        self.script = script
        self.latency = latency
        """Seconds that each reply takes."""
        self.requests: list[Request] = []
        self._errors: list[Exception] = []
        self._server = _Server(("127.0.0.1", 0), partial(_Handler, self._reply))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def settings(self, api: str = "openai-chat") -> str:
        """Return the tables for depute.toml that make each agent in the script use the model with the agent's name."""
        base_url = self.url if api == "anthropic" else f"{self.url}/v1"
        roles = (f"[roles.{json.dumps(name)}]\nmodel = {json.dumps(f'scripted:{name}')}\n" for name in self.script)
        return "\n".join([f'[providers.scripted]\napi = "{api}"\nbase_url = "{base_url}"\n', *roles])

    def url_for(self, name: str) -> str:
        """Return an address at which every request goes to `name` in the script, so that it may name a real model."""
        return f"{self.url}/as/{quote(name, safe='')}"

    def seen(self, model: str, task: str | None = None) -> list[Request]:
        """List the requests to one model, only for `task` if that is given."""
        return [request for request in self.requests if request.model == model and task in (None, request.task)]

    def _reply(self, request: Request) -> Reply:
        self.requests.append(request)
        time.sleep(self.latency)
        if request.model not in self.script:
            return Failure(404, f"the script has no model {request.model}", "model_not_found")
        if request.after_result:
            return "Done."
        try:
            return self.script[request.model](request)
        except Exception as error:
            self._errors.append(error)
            return Failure(400, f"the script raised {error!r}")


class _Server(ThreadingHTTPServer):
    """An HTTP server whose backlog is large enough for hundreds of threads that connect at once."""

    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    """Handles one connection: decodes each request, asks the script, and encodes the reply in the same protocol."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, reply: Callable[[Request], Reply], *args: Any) -> None:
        self._reply = reply
        with suppress(ConnectionError):  # A test may kill its client in the middle of a request.
            super().__init__(*args)

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        path = urlsplit(self.path).path
        encode = next((encoder for suffix, encoder in wire.PROTOCOLS.items() if path.endswith(suffix)), None)
        if encode is None or len(sent) < length:
            return self._fail(Failure(404, "no such route"))
        body, alias = json.loads(sent), re.match(r"/as/([^/]+)/", path)
        key = self.headers["X-Api-Key"] or self.headers.get("Authorization", "").removeprefix("Bearer ")
        request = wire.read(body, unquote(alias[1]) if alias else body["model"], key)
        match self._reply(request):
            case Failure() as failure:
                return self._fail(failure)
            case Raw() as raw:
                return self._respond(raw.status, raw.body, raw.content_type)
            case reply:
                stream = bool(body.get("stream"))
                encoded = encode(_answer(reply, request, length), stream)
                if isinstance(reply, BrokenOff) and not stream:
                    encoded = encoded[: len(encoded) // 2]
                return self._respond(200, encoded, "text/event-stream" if stream else "application/json")

    def _fail(self, failure: Failure) -> None:
        if failure.status == 0:
            self.close_connection = True
            return
        error = {"type": failure.code or "api_error", "code": failure.code, "message": failure.message}
        self._respond(failure.status, json.dumps({"type": "error", "error": error}), retry_after=failure.retry_after)

    def _respond(
        self, status: int, body: str, content_type: str = "application/json", retry_after: float | None = None
    ) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        if retry_after is not None:
            self.send_header("Retry-After", f"{retry_after:g}")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Turn off the base class's logging to stderr."""


def _answer(reply: Content | CutOff | Refused | BrokenOff, request: Request, request_bytes: int) -> wire.Answer:
    text, calls = _text_and_calls(reply.content if isinstance(reply, CutOff | Refused | BrokenOff) else reply, request)
    tokens = request_bytes // _CHARACTERS_PER_TOKEN, len(f"{text}{calls}") // _CHARACTERS_PER_TOKEN
    return wire.Answer(request.body["model"], text, calls, _ENDINGS.get(type(reply), "whole"), *tokens)


def _text_and_calls(reply: Content, request: Request) -> tuple[str, list[ToolCall]]:
    """Convert a script's reply to the text and the tool calls to send."""
    match reply:
        case str():
            return reply, []
        case ToolCall():
            return "", [_as_offered(reply, request)]
        case Result():
            submit = _as_offered(ToolCall("submit_result", **reply.fields), request)
            return ("", [submit]) if submit.name in request.tools else (json.dumps(reply.fields), [])
        case _:
            return "", [_as_offered(call, request) for call in reply]


def _as_offered(call: ToolCall, request: Request) -> ToolCall:
    """Rename a call to the name that this client gives the tool, so that one script serves every engine."""
    if call.name in request.tools:
        return call
    for offered in request.tools:
        if re.search(rf"depute(__|[_.]){re.escape(call.name)}$", offered):
            return ToolCall(offered, **call.arguments)
    if call.name == "Bash" and "exec_command" in request.tools:
        return ToolCall("exec_command", cmd=call.arguments["command"], login=False)
    if call.name == "Bash" and "bash" in request.tools:
        return ToolCall("bash", command=call.arguments["command"], description="A scripted command")
    return call
