import pytest

from depute.testing import ScriptedModel, ToolCall, turns

SCRIPT = {"m": turns(ToolCall("Read", file_path="a"), "Done.")}
HELLO = [{"role": "user", "content": "Work: WORK-01\nTask: TASK-02\nAttempt: 3"}]


def test_the_makers_own_clients_can_read_its_streams():
    # Here, because they take seconds to import, and every worker collects this file.
    import anthropic
    import openai

    with ScriptedModel(SCRIPT) as model:
        client = openai.OpenAI(base_url=f"{model.url}/v1", api_key="dummy")
        [chunk] = client.chat.completions.create(model="m", messages=HELLO, stream=True)
        *_, completed = client.responses.create(model="m", input=HELLO, stream=True)
        messages = anthropic.Anthropic(base_url=model.url, api_key="dummy").messages
        with messages.stream(model="m", messages=HELLO, max_tokens=10) as stream:
            [block] = stream.get_final_message().content

    assert chunk.choices[0].delta.tool_calls[0].function.arguments == '{"file_path": "a"}'
    assert completed.response.output[0].name == "Read"
    assert block.input == {"file_path": "a"}
    assert [(request.task, request.attempt, request.turn) for request in model.requests] == [("TASK-02", 3, 0)] * 3


def test_an_error_in_a_script_is_raised_in_the_test():
    import openai

    with pytest.raises(ZeroDivisionError), ScriptedModel({"m": lambda _: 1 / 0}) as model:
        client = openai.OpenAI(base_url=f"{model.url}/v1", api_key="dummy")
        with pytest.raises(openai.BadRequestError):
            client.chat.completions.create(model="m", messages=HELLO)
