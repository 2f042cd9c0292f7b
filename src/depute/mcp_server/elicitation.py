"""Talks to the person at an MCP client without going through its model: with a form, or a line of progress."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext

from depute.journal.records import Json

# From this version of the protocol on, a server sends no requests: it returns its question, and is called again.
_ASKS_BY_RESULT = "2026-07-28"


class AskAndCallAgain(Exception):
    """Ends a tool call with a form for the client to show. The client then repeats the call with the reply."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Unreachable(Exception):
    """The client can't show a form."""


class Person:
    """The person at the client, for the length of one tool call."""

    def __init__(self, context: ServerRequestContext[Any], request: types.CallToolRequestParams) -> None:
        self._context = context
        self._replies: dict[str, types.ElicitResult] = {
            key: types.ElicitResult.model_validate(reply)
            for key, reply in json.loads(request.request_state or "{}").items()
        }
        for key, reply in (request.input_responses or {}).items():
            if isinstance(reply, types.ElicitResult):
                self._replies[key] = reply
        self._used: dict[str, Json] = {}

    async def ask(self, text: str, title: str, choices: Sequence[str] = ()) -> str | None:
        """Ask for one of the choices, or with no choices for free text. Return None if the person gives no answer.

        A form has one field, because Codex can't submit one that ends in an empty field. The field is required and has
        no default, so that a client which accepts forms by itself gives no answer.
        """
        session = self._context.session
        able = session.client_capabilities and session.client_capabilities.elicitation
        if not able or (able.form is None and able.url is not None):
            raise Unreachable
        field: Json = {"type": "string", "title": title} | ({"enum": list(choices)} if choices else {})
        schema = {"type": "object", "properties": {"answer": field}, "required": ["answer"]}
        if self._context.protocol_version >= _ASKS_BY_RESULT:
            reply = self._brought(types.ElicitRequestFormParams(message=text, requested_schema=schema))
        else:
            try:
                reply = await session.elicit_form(text, schema, self._context.request_id)
            except MCPError:
                raise Unreachable from None
        given = (reply.content or {}).get("answer")
        if reply.action != "accept" or not isinstance(given, str) or (choices and given not in choices):
            return None
        return given if given.strip() else None

    async def tell(self, progress: float, total: float, line: str) -> None:
        await self._context.session.report_progress(progress, total, line)

    def _brought(self, form: types.ElicitRequestFormParams) -> types.ElicitResult:
        """The reply to this very form that came with the call. If there is none, have the client show the form."""
        key = hashlib.sha256(form.model_dump_json().encode()).hexdigest()[:32]
        if reply := self._replies.pop(key, None):
            self._used[key] = reply.model_dump(mode="json")
            return reply
        asking: types.InputRequests = {key: types.ElicitRequest(params=form)}
        raise AskAndCallAgain(types.InputRequiredResult(input_requests=asking, request_state=json.dumps(self._used)))
