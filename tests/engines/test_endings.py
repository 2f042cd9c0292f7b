"""Each way in which a reply can end, on the `api` engine. test_conformance.py has the same on agent programs."""

import json
import random
import threading
from dataclasses import replace

import pytest

from depute.engines import endings
from depute.engines.endings import BadLogin, NoCredit, Outage, Refusal, TooLong
from depute.errors import Paused, Rejected
from depute.testing import BrokenOff, CutOff, Failure, Raw, Refused, ToolCall, turns

from support.agents import agent
from support.project import BRANCH, CHECKS, wait_for
from support.roles import BUILT, bash, task, team, write, write_part

pytestmark = pytest.mark.thorough

PROTOCOLS = ["openai-chat", "openai-responses", "anthropic"]

NO_COMPLETIONS = [
    Failure(200, "Provider returned error", "502"),
    Raw("<html><body>Bad gateway</body></html>", "text/html"),
    Raw(""),
    Raw("{}"),
    Raw('{"choices": [], "output": null, "content": null}'),
    BrokenOff("Half of a"),
]


def run(project, reply, tools="Bash", expect=0, settings="", api="openai-chat"):
    project.prepare({"solo": reply}, agent("solo", tools), settings, api)
    if api == "anthropic":  # Only a request to a known model of Anthropic's is streamed.
        written = (project.root / "depute.toml").read_text().replace(project.model.url, project.model.url_for("solo"))
        project.write({"depute.toml": written.replace("scripted:solo", "scripted:claude-sonnet-4-6")})
    return project.depute("run", "solo", "Go.", "--json", expect=expect).json


def in_order(*replies):
    """One reply for each request, where `turns` gives one for each turn."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


@pytest.mark.parametrize("api", PROTOCOLS)
@pytest.mark.newest
def test_a_reply_that_is_cut_off_is_continued_and_its_pieces_are_one_answer(project, api):
    assert run(project, turns(CutOff("The cau"), "", CutOff("ses are "), "three."), api=api)["result"] == (
        "The causes are three."
    )


@pytest.mark.parametrize("api", PROTOCOLS)
def test_the_last_call_of_a_reply_that_is_cut_off_does_not_run(project, api):
    run(project, turns(CutOff([bash("touch first"), bash("touch last")]), "Done."), api=api)
    assert [(project.root / name).exists() for name in ("first", "last")] == [True, False]
    assert "was cut off" in project.model.requests[1].outputs[1]


@pytest.mark.parametrize("reply", ["", " \n", CutOff("More and ")], ids=["empty", "blank", "cut off"])
def test_a_model_that_never_finishes_fails_its_thread(project, reply):
    assert "were cut off or empty" in run(project, turns(reply), expect=1)["reason"]


@pytest.mark.parametrize("api", PROTOCOLS)
@pytest.mark.newest
def test_a_refusal_fails_the_thread_and_none_of_its_calls_run(project, api):
    failed = run(project, turns(Refused(bash("touch made"))), expect=1, api=api)
    assert " refused: " in failed["reason"]
    assert not (project.root / "made").exists()


def test_a_refusal_moves_that_thread_alone_to_the_fallback(project):
    def builder(request):
        return Refused("I WON'T") if request.task == "TASK-01" else turns(write_part(request), BUILT)(request)

    project.prepare(team(task(1), task(2, after=(1,)), builder=builder))
    project.model.script["spare"] = turns(write("part-1.txt"), BUILT)
    settings = project.root / "depute.toml"
    settings.write_text(settings.read_text().replace('"builder"]\n', '"builder"]\nfallback = "scripted:spare"\n'))

    assert project.auto().attempts == {"TASK-01": 1, "TASK-02": 1}
    assert {request.task for request in project.model.seen("spare")} == {"TASK-01"}
    assert "I WON'T" in project.depute("log", "WORK-01").stdout


def test_a_refused_row_of_a_map_is_not_done(project):
    script = {"solo": lambda request: Refused("No.") if "bad" in request.messages[0] else "Yes."}
    project.prepare(script, agent("solo") | {"rows.txt": "good\nbad\n"})
    outcome = project.depute("map", "solo", "rows.txt", "--task", "{line}", "--json", expect=1).json
    assert outcome["rows"] == {"total": 2, "done": 1, "failed": 1}


@pytest.mark.parametrize("api", PROTOCOLS)
@pytest.mark.newest
def test_what_is_no_completion_is_an_outage(project, api):
    replies = [each for fault in NO_COMPLETIONS for each in (fault, bash(f"echo {id(fault)}"))]
    assert run(project, in_order(*replies, "Done."), api=api)["result"] == "Done."
    assert sum(event["type"] == "provider_paused" for event in project.events("RUN-01")) == len(NO_COMPLETIONS)


def test_a_model_that_the_protocol_cannot_serve_pauses_the_run_with_the_cure(project):
    project.prepare({"gpt-5.6-sol": None}, agent("solo", model="scripted:gpt-5.6-sol"))
    assert '"openai-responses"' in project.depute("run", "solo", "Go.", "--json", expect=3).json["reason"]


def test_notes_replace_a_history_only_once_they_are_whole(project):
    overflow, notes = in_order(Failure(413), "Done."), in_order(CutOff("FIRST-"), "", "HALF")

    def solo(request):
        if not request.tools:
            return notes(request)
        return overflow(request) if project.model.requests[1:] else ToolCall("Read", file_path="depute.toml")

    run(project, solo, "Read")
    assert "FIRST-HALF" in project.model.requests[-1].text


@pytest.mark.newest
def test_no_credit_stops_at_once_and_notifies_and_a_resume_goes_on(project):
    heard = project.scratch / "heard"
    broke = Failure(429, "You exceeded your current quota.", "insufficient_quota")
    paused = run(project, in_order(broke, "Done."), expect=3, settings=f"""notify = 'echo "$DEPUTE_TEXT" > {heard}'""")

    assert (paused["state"], len(project.model.requests)) == ("paused", 1)
    assert "has no credit left: You exceeded your current quota" in heard.read_text()
    assert project.depute("resume", "RUN-01", "--json").json["result"] == "Done."


def test_a_long_pause_notifies_and_each_resume_tries_once(project):
    heard, limit = project.scratch / "heard", Failure(429, retry_after=3600)
    settings = f"""notify = 'echo "$DEPUTE_TEXT" >> {heard}'"""
    project.prepare({"solo": in_order(limit, limit, "Done.")}, agent("solo"), settings)
    first = project.start("run", "solo", "Go.")
    wait_for(lambda: heard.exists() and "goes on by itself" in heard.read_text())
    assert "now tries it again" in project.depute("resume", "RUN-01").stderr
    wait_for(lambda: len(project.model.requests) == 2 and first.stderr.count("is paused until") == 2)
    assert "is paused until" in project.status("RUN-01").json["reason"]
    first.kill()

    assert project.depute("resume", "RUN-01", "--json").json["result"] == "Done."
    assert len(project.model.requests) == 3


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
def test_a_reply_that_fails_midway_counts_against_the_cap(project, api):
    usage = {"input_tokens": 150_000, "output_tokens": 1}
    start = {"type": "message_start", "message": {"id": "1", "model": "m", "content": [], "usage": usage}}
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in (start, error))
    fault = Raw(stream, "text/event-stream") if api == "anthropic" else BrokenOff("Half")
    settings = "[limits]\nrequests = 2\n[prices.solo]\ninput = 1\noutput = 1\n"
    assert run(project, turns(fault), expect=3, settings=settings, api=api)["usage"]["estimated_requests"] == 2


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (400, "Your credit balance is too low to access the API.", NoCredit),
        (402, "Payment required", NoCredit),
        (400, "Budget has been exceeded! budget_exceeded", NoCredit),
        (403, "Key limit exceeded", NoCredit),
        (429, "insufficient_quota", NoCredit),
        (429, "Rate limit reached for requests", Outage),
        (None, "You've hit your usage limit. Try again in 2 hours.", Outage),
        (529, "Overloaded", Outage),
        (400, "tool_use_failed: Failed to call a function.", Outage),
        (400, "request (9000 tokens) exceeds the available context size (8192 tokens)", TooLong),
        (500, "prompt too long; exceeded max context length by 900 tokens", TooLong),
        (400, "The response was filtered due to the prompt triggering our content management policy.", Refusal),
        (None, "This request has been flagged for possible cybersecurity risk.", Refusal),
        (401, "No.", BadLogin),
        (None, "Not logged in. Please run /login", BadLogin),
        (400, "temperature: must be at most 1", Rejected),
        (400, "The requested model 'x' does not exist. model_not_found", Paused),
        (404, "model: no-such-model", Paused),
    ],
)
def test_an_error_is_classified_by_its_words_and_its_status(status, message, kind):
    assert type(endings.of_error("m", message, "Log in.", status)) is kind


PASSING_FAULTS = [
    *NO_COMPLETIONS,
    Failure(429),
    Failure(529),
    Failure(0),
    "",
    CutOff("Let me"),
    CutOff(bash("touch x")),
]


def careless(reply, seed):
    """Give a passing fault before most replies, and hide the faults' turns from the script."""
    chance, lock, faulted = random.Random(seed), threading.Lock(), set()

    def with_faults(request):
        turn = sum("was cut off" not in output for output in request.outputs)
        with lock:
            if (step := (request.messages[0], turn)) not in faulted and chance.random() < 0.7:
                faulted.add(step)
                return chance.choice(PASSING_FAULTS)
        return reply(replace(request, turn=turn))

    return with_faults


@pytest.mark.parametrize(("seed", "api"), list(enumerate(PROTOCOLS)))
def test_a_work_under_a_random_mix_of_passing_faults_ends_on_the_same_tree_and_spends_no_attempt(project, seed, api):
    script = team(task(1), task(2), task(3, after=(1, 2)))
    project.prepare(script, settings=CHECKS, api=api)
    project.auto()
    calm = len(project.model.requests)
    project.model.script = {name: careless(reply, f"{seed} {name}") for name, reply in script.items()}

    done = project.auto()

    assert (done.json["verified"], set(done.attempts.values())) == (True, {1})
    assert project.git("rev-parse", "depute/WORK-02^{tree}") == project.git("rev-parse", f"{BRANCH}^{{tree}}")
    assert len(project.model.requests) >= 2 * calm + 4


def test_a_wait_is_read_from_its_own_words_and_not_from_an_id_after_them():
    assert endings.of_error("m", "Try again in 1m 2.5s. (request id: req_7d41ab)", "", 429).retry_after == 62.5
