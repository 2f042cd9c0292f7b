"""A Chat Completions client for the many servers that only nearly speak that protocol."""

import json

from openai.types.chat import ChatCompletion
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel

from depute.journal.records import Json


class ForgivingChatModel(OpenAIChatModel):
    """Mends the fields that a server left out or made up, where they say nothing about the reply."""

    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        body = response.model_dump(warnings=False)
        body |= {"id": body["id"] or "", "object": "chat.completion", "model": body["model"] or self.model_name}
        for index, choice in enumerate(body["choices"] or []):
            choice |= {"index": index, "finish_reason": choice.get("finish_reason") or "stop"}
            message = choice.get("message") or {}
            message |= {"role": "assistant", "annotations": None}  # Gateways invent kinds of annotation.
            for call in message.get("tool_calls") or []:
                _mend(call)
        return LenientChatCompletion.model_validate(body)


def _mend(call: Json) -> None:
    call |= {"id": call.get("id") or "", "type": call.get("type") or "function"}
    if (function := call.get("function")) and not isinstance(function.get("arguments"), str):
        function["arguments"] = json.dumps(function.get("arguments") or {})
