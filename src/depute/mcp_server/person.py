"""The person at the client, reached past its model: by a form, or by a line of progress."""

import hashlib
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext

from depute.journal.records import Json

# From this version of the protocol on, a server sends no requests: it returns its question, and is called again.
_ASKS_BY_RESULT = "2026-07-28"


class AskAndCallAgain(Exception):
    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Unreachable(Exception):
    """The client can't show a form."""


class Person:
    """For the length of one tool call."""

    def __init__(self, context: ServerRequestContext[Any], request: types.CallToolRequestParams) -> None:
        self._context = context
        self._replies = dict(request.input_responses or {})

    async def ask(self, text: str, schema: Json, problem: str = "") -> Json | None:
        """What they filled in, or None if they would not. `problem` is what was wrong with their last reply."""
        session = self._context.session
        able = session.client_capabilities and session.client_capabilities.elicitation
        if not able or (able.form is None and able.url is not None):
            raise Unreachable
        message = f"{problem}\n{text}".lstrip()
        if self._context.protocol_version >= _ASKS_BY_RESULT:
            reply = self._brought(text, types.ElicitRequestFormParams(message=message, requested_schema=schema))
        else:
            try:
                reply = await session.elicit_form(message, schema, self._context.request_id)
            except MCPError:
                raise Unreachable from None
        return dict(reply.content or {}) if reply.action == "accept" else None

    async def tell(self, progress: float, total: float, line: str) -> None:
        await self._context.session.report_progress(progress, total, line)

    def _brought(self, text: str, form: types.ElicitRequestFormParams) -> types.ElicitResult:
        """The reply that came with this call. It counts only for the very text that was shown."""
        key = hashlib.sha256(text.encode()).hexdigest()[:32]
        if isinstance(reply := self._replies.pop(key, None), types.ElicitResult):
            return reply
        raise AskAndCallAgain(types.InputRequiredResult(input_requests={key: types.ElicitRequest(params=form)}))
