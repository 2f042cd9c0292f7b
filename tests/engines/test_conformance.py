"""One set of cases for every engine, with the real programs. A case is left out only for a declared capability."""

import json
import shutil
import threading
from pathlib import Path

import pytest

from depute.testing import BrokenOff, CutOff, Failure, Refused, Result, ToolCall, turns

from support.agents import agent, delegate
from support.engines import KEY, assign_engines, install, is_gone
from support.pictures import PNG, has_picture
from support.project import CHECKS, wait_for
from support.roles import BUILT, ask, bash, task, team

pytestmark = pytest.mark.programs

EXACT = ["api", "claude-code", "codex"]
# opencode takes ten times as long to start as the others, so CI gives it only what its engine does in its own way.
BRIDGED = [*EXACT, pytest.param("opencode", marks=pytest.mark.again)]
ALL = [*EXACT, "opencode", "mcp-agent"]
PROGRAMS = BRIDGED[1:]
ALL_ALIKE = [*BRIDGED, "mcp-agent"]

PART = bash("echo 1 > part-1.txt")


@pytest.fixture(autouse=True)
def programs(project):
    install(project)


def run(project, engine, reply, tools="Bash", expect=0, text="The job.", settings="", **fields):
    assign_engines(project, {"solo": reply}, {"solo": engine}, agent("solo", tools, **fields), settings)
    return project.depute("run", "solo", text, "--json", expect=expect)


def builds_on(project, engine, builder, **options):
    assign_engines(project, team(task(1), builder=builder), {"builder": engine}, **options)


@pytest.mark.parametrize("engine", ALL)
def test_a_role_gets_its_prompt_works_in_its_folder_and_returns_a_typed_result(project, engine):
    builds_on(project, engine, turns(bash("echo $DEPUTE_SLOT $(env | grep -c -e dummy-provider) > part-1.txt"), BUILT))
    assert project.auto().json["verified"] is True

    slot, keys_seen = project.show("part-1.txt").split()
    assert (slot.isdecimal(), keys_seen) == (True, "0")
    assert "You carry out one task" in project.model.seen("builder")[0].text
    assert "Made the change." in project.git("log", "-1", "depute/WORK-01")
    assert not any(KEY.encode() in file.read_bytes() for file in (project.root / ".git/depute").glob("*.db*"))


@pytest.mark.parametrize("engine", ALL_ALIKE)
def test_prose_is_no_result_and_a_repaired_one_is_taken(project, engine):
    def verifier(request):
        told = request.text.count("Your result was refused")
        criteria = [{"id": "AC-1", "met": True, "evidence": "Read it."}]
        return ["Looks good to me!", Result(verdict="pass", criteria=[]), Result(verdict="pass", criteria=criteria)][
            told
        ]

    assign_engines(project, team(task(1), verifier=verifier), {"verifier": engine})
    assert project.auto().attempts == {"TASK-01": 1}
    assert "must address AC-1" in project.model.seen("verifier")[-1].text


@pytest.mark.parametrize("engine", ALL_ALIKE)
def test_a_finished_thread_is_continued_with_what_it_knew(project, engine):
    run(project, engine, lambda request: "Second." if "MORE" in request.text else "FIRST-ANSWER")
    assert project.depute("send", "RUN-01", "MORE", "--json").json["result"] == "Second."
    last = project.model.requests[-1]
    assert "FIRST-ANSWER" in json.dumps(last.body)
    assert last.text.count("The job.") == 1
    assert last.turn == (0 if engine == "mcp-agent" else 1)


@pytest.mark.parametrize("engine", ALL_ALIKE)
def test_a_long_prompt_and_a_reply_of_megabytes_get_through(project, engine):
    outcome = run(project, engine, turns("y" * 3_000_000), text="x" * 150_000)
    assert len(outcome.json["result"]) == 3_000_000
    assert "x" * 150_000 in project.model.requests[0].text


@pytest.mark.parametrize("engine", BRIDGED)
def test_tool_calls_are_in_the_threads_stream(project, engine):
    run(project, engine, turns(bash("echo $((6 * 7))"), "Done."))
    events = project.events("RUN-01", "--thread", "T-1")
    assert [len(event["calls"]) for event in events if event["type"] == "reply" and event["calls"]] == [1]
    assert [event["output"].strip() for event in events if event["type"] == "tool_result"] == ["42"]


@pytest.mark.parametrize("engine", EXACT)
def test_usage_is_counted_once_across_resumes(project, engine):
    run(project, engine, turns(bash("true"), "Done."))
    usage = project.depute("send", "RUN-01", "More.", "--json").json["usage"]
    assert usage["requests"] == len(project.model.requests) == 3
    sent = sum(
        len(json.dumps(r.body, separators=(",", ":"), ensure_ascii=False).encode()) for r in project.model.requests
    )
    assert usage["input_tokens"] == pytest.approx(sent / 4, rel=0.05)


@pytest.mark.again
@pytest.mark.newest
def test_an_acp_programs_usage_is_taken_as_it_reports_it_and_a_reload_adds_none(project):
    first = run(project, "opencode", turns("Done.")).json["usage"]
    both = project.depute("send", "RUN-01", "More.", "--json").json["usage"]
    assert (first["requests"], both["requests"]) == (1, 2)
    assert both["input_tokens"] == pytest.approx(2 * first["input_tokens"], rel=0.05)
    assert first["input_tokens"] > 0


@pytest.mark.parametrize("engine", EXACT)
def test_an_agent_is_offered_its_tools_and_no_others(project, engine):
    run(project, engine, turns(ToolCall("Read", file_path="depute.toml"), "Done."), "Read, ask_decision")
    offered = {name.split("__")[-1].split(".")[-1] for name in project.model.requests[0].tools}
    # Codex lists an MCP server's resources whenever there is a server, and the bridge has none. A model that it knows
    # always has a patch tool, which is refused, and JavaScript with no access to files.
    offered -= {"apply_patch", "exec", "wait"} if engine == "codex" else set()
    assert {name for name in offered if "mcp_resource" not in name} == {"Read", "ask_decision"}
    assert "[providers.anthropic]" in project.model.requests[1].outputs[0]


@pytest.mark.parametrize("engine", BRIDGED)
def test_a_tool_that_the_agent_lacks_does_not_run(project, engine):
    run(project, engine, turns(bash("touch made"), "Done."), "Read")
    assert not (project.root / "made").exists()


@pytest.mark.parametrize("engine", BRIDGED)
def test_a_decision_parks_with_no_process_alive_and_its_answer_arrives_in_the_same_context(project, engine):
    builds_on(project, engine, turns(ask(irreversible=True), PART, BUILT))
    assert project.auto(expect=3).gates == ["decision"]
    assert not list((project.root / ".git/depute").glob("processes/*/*"))
    assert project.depute("resume", "WORK-01", "--json", expect=3).gates == ["decision"]
    assert len(project.model.seen("builder")) == 1

    assert project.depute("answer", "WORK-01", "MY-OWN-STORE", "--json").attempts == {"TASK-01": 1}
    resumed = project.model.seen("builder")[1]
    assert (resumed.turn, "MY-OWN-STORE" in resumed.text) == (1, True)


@pytest.mark.parametrize("engine", BRIDGED)
def test_a_confirmation_is_good_for_one_call(project, engine):
    append = bash("echo once >> made")
    parked = run(project, engine, turns(append, append, bash("ls"), "Done."), expect=3, ask="Bash")
    assert (parked.gates, (project.root / "made").exists()) == (["confirmation"], False)
    assert "echo once >> made" in parked.json["gates"][0]["summary"]

    project.depute("approve", "RUN-01", expect=3)
    project.depute("reject", "RUN-01", "--note", "NOT-TWICE", expect=3)
    assert project.depute("approve", "RUN-01", "--json").json["result"] == "Done."

    assert (project.root / "made").read_text() == "once\n"
    assert "NOT-TWICE" in project.model.requests[-1].text


@pytest.mark.parametrize("engine", BRIDGED)
def test_agents_called_in_one_turn_run_at_once(project, engine):
    def worker(request):
        wait_for(lambda: len(project.model.seen("worker")) == 2)
        return f"Did {request.messages[0]}"

    script = {"lead": turns([delegate("worker", "A"), delegate("worker", "B")], "Done."), "worker": worker}
    assign_engines(
        project, script, {"lead": engine}, agent("lead", "Agent(worker)") | agent("worker"), "[limits]\nthreads = 2"
    )
    project.depute("run", "lead", "Go.")
    assert sorted(output.split("Did ")[1][0] for output in project.model.seen("lead")[-1].outputs) == ["A", "B"]


@pytest.mark.parametrize(
    ("engine", "stop"),
    [
        *((engine, "kill") for engine in ALL),
        *((engine, "cancel") for engine in [*EXACT, "mcp-agent"]),
        pytest.param("opencode", "cancel", marks=pytest.mark.again),
    ],
)
def test_no_command_outlives_a_cancel_or_a_kill_and_the_thread_goes_on(project, engine, stop):
    pids = project.root / "pids"
    hang = bash("sleep 600 >/dev/null 2>&1 & echo $! $$ > started; mv started pids; sleep 600")
    assign_engines(
        project,
        {"solo": lambda _: "Done." if pids.exists() else hang},
        {"solo": engine},
        agent("solo", "Bash"),
        'sandbox = "off"',
    )
    driver = project.start("run", "solo", "The job.")
    wait_for(pids.exists)

    def all_gone():
        return all(is_gone(int(pid)) for pid in pids.read_text().split())

    if stop == "cancel":
        project.depute("cancel", "RUN-01")
        assert driver.wait() == 1
        wait_for(all_gone, 5)
    driver.kill()

    assert project.depute("resume", "RUN-01", "--json").json["result"] == "Done."
    assert all_gone()


@pytest.mark.parametrize("engine", ALL_ALIKE)
def test_a_rate_limit_is_waited_out_and_spends_no_attempt(project, engine):
    def builder(request):
        limited = "is paused until" not in project.processes[0].stderr and len(project.model.seen("builder")) < 4
        return Failure(429, "Rate limit reached", retry_after=0.1) if limited else turns(PART, BUILT)(request)

    builds_on(project, engine, builder, roles={"builder": {"fallback": "api"}})
    assert project.auto().attempts == {"TASK-01": 1}
    assert not [event for event in project.events() if event["type"] == "degraded"]


@pytest.mark.parametrize("engine", ["claude-code", "codex"])
def test_an_answer_that_is_broken_off_empty_or_cut_off_is_not_taken_for_the_whole(project, engine):
    """opencode is left out, because it reports each of these as a turn that ended well."""
    left = ["", CutOff("The causes ")]

    def solo(_):
        if "is paused until" not in project.processes[0].stderr:
            return BrokenOff("Lost")
        return left.pop(0) if left else "are three."

    assert run(project, engine, solo).json["result"] == "The causes are three."


@pytest.mark.parametrize("engine", PROGRAMS)
def test_a_refusal_fails_the_thread_and_does_not_pause_the_run(project, engine):
    assert "refused" in run(project, engine, turns(Refused("No.")), expect=1).json["reason"]


@pytest.mark.parametrize("engine", PROGRAMS)
def test_no_credit_stops_the_run_for_a_person(project, engine):
    broke = Failure(429, "You exceeded your current quota.", "insufficient_quota")
    if engine == "claude-code":
        broke = Failure(400, "Your credit balance is too low to access the Anthropic API.", "invalid_request_error")
    assert "no credit" in run(project, engine, turns(broke), expect=3).json["reason"]


@pytest.mark.parametrize("engine", ALL)
def test_a_bad_login_stops_the_run_and_says_what_mends_it(project, engine):
    builds_on(project, engine, turns(Failure(401, "Unauthorized")), roles={"builder": {"fallback": "api"}})
    paused = project.auto(expect=3).json
    advice = {"claude-code": "claude auth login", "codex": "codex login"}.get(engine, " key")
    assert (paused["state"], advice in paused["reason"]) == ("paused", True)
    assert len(project.model.seen("builder")) <= 5  # A program tries again in case its token has just expired.


@pytest.mark.parametrize("engine", BRIDGED)
def test_the_budget_stops_a_program_between_calls(project, engine):
    def solo(request):
        return bash(f"sleep 0.3; echo {request.turn}") if request.turn < 5 else "Done."

    assert run(project, engine, solo, expect=3, settings="[limits]\nrequests = 2\n").gates == ["budget"]
    assert len(project.model.requests) <= 3
    settings = project.root / "depute.toml"
    settings.write_text(settings.read_text().replace("requests = 2", "requests = 20"))
    assert project.depute("resume", "RUN-01", "--json").json["result"] == "Done."


@pytest.mark.parametrize("engine", PROGRAMS)
def test_a_conversation_that_the_program_has_lost_goes_on_from_a_recap(project, engine):
    def solo(request):
        return "Done." if "MY-ANSWER" in request.text else turns(bash("echo $((6 * 7))"), ask())(request)

    run(project, engine, solo, "Bash, ask_decision", expect=3)
    for state in (".claude", ".codex", ".local"):
        shutil.rmtree(Path(project.env["HOME"], state), ignore_errors=True)

    assert project.depute("answer", "RUN-01", "MY-ANSWER", "--json").json["result"] == "Done."
    assert all(words in project.model.requests[-1].text for words in ("The job.", "42"))


@pytest.mark.parametrize(("builder", "verifier"), [("claude-code", "codex"), ("codex", "claude-code")])
def test_one_family_builds_and_another_verifies_through_a_decision_and_a_kill(project, builder, verifier):
    script = team(task(1), builder=turns(ask(irreversible=True), PART, BUILT))
    passes = script["verifier"]

    def judge(request):
        if len(project.model.seen("verifier")) == 2:
            project.processes[-1].kill()
        return passes(request) if request.turn else bash("cat part-1.txt")

    assign_engines(project, script | {"verifier": judge}, {"builder": builder, "verifier": verifier}, settings=CHECKS)
    project.auto(expect=3)
    project.start("answer", "WORK-01", "2")
    wait_for(lambda: len(project.model.seen("verifier")) >= 2 and is_gone(project.processes[-1].pid))
    built = len(project.model.seen("builder"))

    done = project.depute("resume", "WORK-01", "--json")

    assert (done.json["verified"], done.attempts, project.commits()) == (True, {"TASK-01": 1}, 1)
    assert len(project.model.seen("builder")) == built
    assert "sqlite" in project.model.seen("verifier")[0].text


@pytest.mark.parametrize("engine", ALL_ALIKE)
def test_a_running_builder_reads_a_message_before_it_goes_on(project, engine):
    sent = threading.Event()

    def builder(request):
        if "USE-SEVEN" not in request.text:
            return sent.wait(60) and bash(f"echo {request.turn} >> part-1.txt")
        return BUILT if "SEVEN-DONE" in request.text else bash("echo 7 > part-1.txt; echo SEVEN-$(echo DONE)")

    builds_on(project, engine, builder)
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: project.model.seen("builder"))
    project.depute("send", "WORK-01", "USE-SEVEN")
    sent.set()

    assert (driver.wait(), project.show("part-1.txt")) == (0, "7"), driver.stderr
    # An agent behind one MCP tool shows no requests. It is stopped as soon as the message is seen, and started again.
    # Any other program may have sent its next request by the time that it is stopped.
    soon = project.model.seen("builder")[1 : 2 if engine == "api" else 3]
    assert engine == "mcp-agent" or "USE-SEVEN" in soon[-1].text
    assert "USE-SEVEN" in project.model.seen("verifier")[0].text


@pytest.mark.parametrize("engine", ["claude-code", "codex"])
def test_a_program_is_shown_an_attached_picture(project, engine, tmp_path):
    (tmp_path / "bug.png").write_bytes(PNG)
    assign_engines(project, team(task(1)), {"specifier": engine})
    project.depute("work", "Mend this.", "--attach", str(tmp_path / "bug.png"), expect=3)
    assert has_picture(project.model.seen("specifier")[0])
