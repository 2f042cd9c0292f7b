"""What the real programs can't be made to do, shown with small fakes; and the ways round an engine that falls short."""

import json
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from depute.engines import reset_times
from depute.engines.programs import bridge
from depute.testing import Failure, turns

from support.agents import agent
from support.engines import assign_engines, is_running, long_sleep
from support.project import wait_for
from support.roles import BUILT, bash, build_part, task, team

pytestmark = pytest.mark.thorough

RESULT = {"type": "result", "subtype": "success", "is_error": False, "result": "Done."}


def fake_claude(*events, then=""):
    lines = "".join(f"echo '{json.dumps(event)}'; " for event in events)
    return {"claude-code": {"command": ["sh", "-c", lines + then, "fake"], "silence": 1}}


def degraded(project, run="WORK-01"):
    return [event["text"] for event in project.events(run) if event["type"] == "degraded"]


def test_a_program_that_hangs_after_its_result_is_ended(project):
    tables = fake_claude(RESULT, then=(sleep := long_sleep()))
    assign_engines(project, {"solo": None}, {"solo": "claude-code"}, agent("solo"), tables=tables)
    assert project.depute("run", "solo", "Go.", "--json").json["result"] == "Done."
    wait_for(lambda: not is_running(sleep), 5)


def test_a_program_that_keeps_crashing_pauses_the_run_with_its_own_words(project):
    tables = fake_claude(then="echo not json; echo OUT-OF-MEMORY >&2; exit 9")
    assign_engines(project, team(task(1)), {"builder": "claude-code"}, tables=tables)
    paused = project.auto(expect=3)
    assert "OUT-OF-MEMORY" in paused.json["reason"]
    assert paused.attempts == {"TASK-01": 1}


@pytest.mark.parametrize(
    "command", [["false"], ["sh", "-c", "sleep 600"], ["no-such-program"]], ids=["dead", "silent", "missing"]
)
def test_a_work_whose_builder_engine_is_down_finishes_on_its_fallback_and_says_so_once(project, command):
    tables = {"claude-code": {"command": command, "silence": 0.5}}
    script = team(task(1), task(2), task(3, after=(1,)))
    assign_engines(project, script, {"builder": "claude-code"}, tables=tables, roles={"builder": {"fallback": "api"}})

    done = project.auto()

    assert (done.json["verified"], set(done.attempts.values())) == (True, {1})
    assert len(degraded(project)) == project.document("activity.log").read_text().count("ORCHESTRATOR_DEGRADED") == 1


def test_a_fallback_takes_over_a_thread_in_mid_work_with_a_recap(project):
    def builder(request):
        if "<history>" in request.text:
            return turns(bash("mv draft part-1.txt"), BUILT)(request)
        return turns(bash("echo $((6 * 7)) | tee draft"), Failure(503))(request)

    assign_engines(project, team(task(1), builder=builder), {}, roles={"builder": {"fallback": "mcp-agent"}})
    assert project.auto().attempts == {"TASK-01": 1}
    assert project.show("part-1.txt") == "42"
    assert "Bash returned: 42" in project.model.seen("builder")[-1].text
    assert degraded(project)[0].startswith("builder falls back from api to mcp-agent")


def test_a_subscriptions_limit_is_slept_through_until_its_own_reset_time(project):
    resets_at = int(time.time()) + 5 * 3600
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets_at}}
    tables = fake_claude(limit, RESULT | {"is_error": True, "result": "Limit reached"})
    assign_engines(
        project, team(task(1)), {"builder": "claude-code"}, tables=tables, roles={"builder": {"fallback": "api"}}
    )
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: "is paused until" in driver.stderr)
    [paused] = [event for event in project.events() if event["type"] == "provider_paused"]
    assert datetime.fromisoformat(paused["until"]).timestamp() == pytest.approx(resets_at, abs=2)


def test_a_roster_on_an_engine_with_no_bridge_finishes_by_handoff_and_says_so_once(project):
    def lead(request):
        jobs = [[("worker", "A"), ("stranger", "B")], [("worker", "C")]]
        handed = request.text.count("The results of your handoff")
        handoff = [{"agent": name, "prompt": prompt} for name, prompt in jobs[handed]] if handed < 2 else None
        return f"```json\n{json.dumps({'handoff': handoff})}\n```" if handoff else "All done."

    def worker(request):
        return turns(bash("true"), f"Did {request.messages[0]}.")(request)

    files = agent("lead", "Agent(worker)") | agent("worker", "Bash", ask="Bash")
    assign_engines(project, {"lead": lead, "worker": worker}, {"lead": "mcp-agent"}, files, "[limits]\nthreads = 1")
    project.depute("run", "lead", "Go.", expect=3)
    project.depute("approve", "RUN-01", expect=3)

    assert project.depute("approve", "RUN-01", "--json").json["result"] == "All done."
    assert len(project.model.seen("lead")) == 3
    assert all(words in project.model.seen("lead")[-1].text for words in ("Did A.", "not on your roster", "Did C."))
    assert [thread["parent"] for thread in project.depute("threads", "RUN-01", "--json").json["threads"]] == [
        None,
        "T-1",
        "T-1",
    ]
    assert len(degraded(project, "RUN-01")) == 1


@pytest.mark.parametrize(
    ("engine", "role", "message"),
    [
        ("mcp-agent", {}, "can't hold a call"),
        ("codex", {}, "codex, which is not on PATH"),
        ("fake", {"model": "openai-chat:x"}, 'needs kind = "acp" or "mcp"'),
        ("claude-code", {"model": "openai-chat:x"}, "it needs an anthropic provider"),
        ("api", {"fallback": "cdoex"}, 'Did you mean "codex"?'),
    ],
)
def test_what_an_engine_cannot_do_is_refused_in_the_preflight(project, engine, role, message):
    tables = fake_claude() | {"fake": {"command": ["sh"]}}
    assign_engines(
        project,
        {"solo": build_part},
        {"solo": engine},
        agent("solo", "Bash", ask="Bash"),
        tables=tables,
        roles={"solo": role},
    )
    assert message in project.depute("run", "solo", "Go.", expect=2).stderr
    assert not (project.root / ".git" / "depute").exists()


def test_doctor_shows_each_role_and_what_each_engine_can_do(project):
    assign_engines(project, team(task(1)), {"builder": "mcp-agent", "verifier": "codex"})
    report = project.depute("doctor", "--json", expect=2).json
    states = {check["name"]: check["state"] for check in report["diagnoses"]}
    assert (states["builder"], states["verifier"], states["note"]) == ("ok", "failed", "warning")
    assert [report["engines"][name]["confirmations"] for name in ("api", "mcp-agent")] == [True, False]
    assert "own context" in project.depute("doctor", expect=2).stdout
    assert not project.model.requests


def test_a_call_is_the_bridges_by_its_tools_name_and_not_by_a_path_that_says_depute():
    ours = ["depute_Agent", "mcp__depute__Agent", "Agent (depute MCP Server)", "depute.Agent: a job"]
    theirs = ["Fetch /home/me/.local/state/depute/Agent", "depute/notes.md", "depute_Agents"]
    assert [title for title in ours + theirs if bridge.is_titled(title, ["Agent", "ask_decision"])] == ours


@pytest.mark.parametrize(
    ("said", "hours"),
    [
        ("You've hit your limit · resets 3am (Europe/Paris)", 4),
        ("You've hit your limit · resets Dec 27, 11pm", 49),
        ("Usage limit. Try again at 11:30 PM.", 1.5),
        ("Usage limit. Try again at Jan 1st, 2027 10:00 AM.", 156),
        ("Usage limit. Try again in 2 days 3 hours 30 minutes.", 51.5),
        ("Usage limit. Try again at 9:50 PM.", None),
        ("Usage limit. Try again later.", None),
    ],
)
def test_a_wake_time_is_read_from_a_programs_words(said, hours):
    seconds = reset_times.seconds_until_reset(said, datetime(2026, 12, 25, 22, 0, tzinfo=ZoneInfo("UTC")))
    assert seconds == (hours and pytest.approx(hours * 3600, abs=60))
