"""A Chat Completions client for the many servers that only nearly speak that protocol."""

import json
from typing import cast

from openai.types.chat import ChatCompletion, ChatCompletionMessageParam
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel

from depute.journal.records import Json

_SIGNED_THINKING = "reasoning_details"
"""The field in which gateways carry a model's signed thinking. Claude and Gemini need it back with a call's result."""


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

    def _process_provider_details(self, response: ChatCompletion) -> Json | None:
        details = super()._process_provider_details(response) or {}
        if signed := (response.choices[0].message.model_extra or {}).get(_SIGNED_THINKING):
            details[_SIGNED_THINKING] = signed
        return details

    def _map_model_response(self, message: ModelResponse) -> ChatCompletionMessageParam | None:
        mapped = super()._map_model_response(message)
        if mapped and (signed := (message.provider_details or {}).get(_SIGNED_THINKING)):
            return cast(ChatCompletionMessageParam, {**mapped, _SIGNED_THINKING: signed})
        return mapped


def _mend(call: Json) -> None:
    call |= {"id": call.get("id") or "", "type": call.get("type") or "function"}
    if (function := call.get("function")) and not isinstance(function.get("arguments"), str):
        function["arguments"] = json.dumps(function.get("arguments") or {})
