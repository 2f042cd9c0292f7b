"""A model's signed thinking goes back to it unchanged, also after a resume."""

import json

import pytest

from depute.testing import Raw, turns

from support.agents import agent

ARGUMENTS = {"command": "true"}
CALL = {"name": "Bash", "arguments": json.dumps(ARGUMENTS)}
SIGNATURE = "c2lnbmVk+/="

REPLIES = {
    "anthropic": {
        "content": [
            {"type": "thinking", "thinking": "MY-THOUGHT", "signature": SIGNATURE},
            {"type": "tool_use", "id": "1", "name": "Bash", "input": ARGUMENTS},
        ],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    },
    "openai-responses": {
        "output": [
            {
                "type": "reasoning",
                "id": "rs_1",
                "summary": [{"type": "summary_text", "text": "MY-THOUGHT"}],
                "encrypted_content": SIGNATURE,
            },
            {"type": "function_call", "id": "fc_1", "call_id": "1", **CALL},
        ],
        "status": "completed",
        "created_at": 1,
    },
    "openai-chat": {
        "choices": [
            {
                "message": {
                    "reasoning_details": [{"type": "reasoning.text", "text": "MY-THOUGHT", "signature": SIGNATURE}],
                    "tool_calls": [{"id": "1", "function": CALL}],
                }
            }
        ]
    },
}


@pytest.mark.newest
@pytest.mark.parametrize("api", REPLIES)
def test_signed_thinking_goes_back_to_the_model(project, api):
    thinking = Raw(json.dumps({"id": "1", "model": "m", **REPLIES[api]}))
    name = "gpt-6.1-sol" if api == "openai-responses" else "any-name"
    project.prepare(
        {name: turns(thinking, "Done.")}, agent("solo", "Bash", ask="Bash", model=f"scripted:{name}"), api=api
    )
    project.depute("run", "solo", "Go.", expect=3)
    project.depute("approve", "RUN-01")
    assert all(each in json.dumps(project.model.requests[1].body) for each in ("MY-THOUGHT", SIGNATURE))
