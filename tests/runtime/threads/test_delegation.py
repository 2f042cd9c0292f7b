import shutil
import signal
import threading
from pathlib import Path

import pytest

from depute.testing import Failure, ToolCall, turns

from support.agents import agent, delegate, relay, then_relay
from support.project import wait_for
from support.roles import BUILT, bash, task, team, write

pytestmark = pytest.mark.thorough

PAIR = agent("lead", "Agent(worker)") | agent("worker")


def run(project, name="lead", expect=0):
    return project.depute("run", name, "The job.", "--json", expect=expect)


def threads(project):
    return project.depute("threads", "RUN-01", "--json").json["threads"]


def test_calls_in_one_turn_run_at_once_and_only_bounded_summaries_return(project):
    together = threading.Barrier(3, timeout=30)

    def worker(request):
        if request.turn == 0:
            together.wait()
            return ToolCall("Read", file_path="log.txt")
        return f"{request.messages[0]} {'x' * 50_000} END"

    lead = turns([delegate("worker", f"Job {n}") for n in range(3)], "Done.")
    project.prepare({"lead": lead, "worker": worker}, PAIR | {"log.txt": "NOISE"})
    assert run(project).json["result"] == "Done."

    last = project.model.seen("lead")[-1]
    assert [output[:5] for output in last.outputs] == ["Job 0", "Job 1", "Job 2"]
    assert all("END" in output and len(output) < 8200 for output in last.outputs)
    assert "NOISE" not in last.text
    assert project.model.seen("worker")[0].tools == ["Read"]


def test_the_thread_limit_holds_and_waiting_parents_do_not_count(project):
    at_work, most = [], []

    def worker(request):
        at_work.append(1) if request.turn == 0 else at_work.pop()
        most.append(len(at_work))
        return turns(ToolCall("Read", file_path="depute.toml"), "Done.")(request)

    script = {"top": turns([delegate("lead")] * 3, "Done."), "lead": turns([delegate("worker")] * 3, "Done.")}
    project.prepare(script | {"worker": worker}, PAIR | agent("top", "Agent(lead)"), "[limits]\nthreads = 2\n")
    run(project, "top")
    assert max(most) <= 2
    assert [thread["depth"] for thread in threads(project)].count(2) == 9


def test_a_roster_is_enforced_at_every_depth(project):
    script = {"top": then_relay(delegate("lead")), "lead": then_relay(delegate("top")), "worker": turns("No.")}
    project.prepare(script, PAIR | agent("top", "Agent(lead, worker)"))
    assert '"top" is not on your roster' in run(project, "top").json["result"]
    assert len(threads(project)) == 2


def test_a_bare_roster_has_everyone_who_is_not_barred(project):
    files = agent("lead", "Agent", disallowedTools="Agent(secret)") | agent("worker") | agent("secret")
    project.prepare({"lead": turns("Done.")}, files | agent("odd", "Agent(missing)"))
    run(project)
    menu = project.model.requests[0].body["tools"][0]["function"]["description"]
    assert [line.split(":")[0] for line in menu.splitlines()[1:]] == ["- lead", "- odd", "- worker"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            agent("lead", "Agent(a, b)") | agent("a", "Agent(b)") | agent("b", "Agent(c)") | agent("c"),
            "lead -> a -> b -> c",
        ),
        (agent("lead", "Agent(wroker)") | agent("worker"), 'Did you mean "worker"?'),
        (agent("lead", "Agent(worker@0000)") | agent("worker"), 'No version of "worker"'),
        (agent("lead", "Agent(worker)") | agent("worker", model="deepseek:x"), "DEEPSEEK_API_KEY"),
        (agent("lead", skills="absent"), 'no skill "absent"'),
        (agent("lead", "Flow(absent.py)"), "absent.py"),
    ],
)
def test_a_tree_that_cannot_work_is_refused_before_anything_exists(project, files, message):
    project.prepare({"lead": turns("Done.")}, files, "[limits]\ndepth = 2\n")
    assert message in run(project, expect=2).stderr
    assert not (project.root / ".git" / "depute").exists()


def test_a_recursive_agent_at_the_limit_loses_the_tool_and_is_told(project):
    def solver(request):
        return then_relay(delegate("solver"))(request) if "Agent" in request.tools else request.prompt

    project.prepare({"solver": solver}, agent("solver", "Agent(self)"), "[limits]\ndepth = 2\n")
    assert "no Agent tool" in run(project, "solver").json["result"]
    assert [(t["parent"], t["depth"]) for t in threads(project)] == [(None, 0), ("T-1", 1), ("T-2", 2)]


def test_spawns_are_bounded_across_resumes(project):
    lead = turns([delegate("worker")] * 2, bash("true"), delegate("worker"), "Done.")
    files = agent("lead", "Agent(worker), Bash", ask="Bash") | agent("worker")
    project.prepare({"lead": lead, "worker": turns("Fine.")}, files, "[limits]\nspawns = 2\n")
    run(project, expect=3)
    project.depute("approve", "RUN-01")
    assert "spawns = 2" in project.model.seen("lead")[-1].outputs[-1]
    assert len(project.model.seen("worker")) == 2


def test_one_budget_covers_the_whole_tree(project):
    script = {"lead": turns([delegate("worker")] * 5, "Done."), "worker": turns("Fine.")}
    project.prepare(script, PAIR, "[limits]\nrequests = 4\n")
    assert run(project, expect=3).gates == ["budget"]
    assert len(project.model.requests) == 4
    assert project.depute("approve", "RUN-01", "--json").json["usage"]["requests"] == len(project.model.requests) == 7


def test_a_childs_failure_reaches_its_parent_as_a_failure(project):
    script = {"lead": then_relay(delegate("worker")), "worker": lambda r: ToolCall("Read", file_path=f"{r.turn}")}
    project.prepare(script, agent("lead", "Agent(worker)") | agent("worker", maxTurns=2))
    assert run(project).json["result"].startswith("Error: T-2 (worker) failed: it had not finished after its maxTurns")
    assert [(thread["state"], thread["usage"]["requests"]) for thread in threads(project)] == [
        ("done", 2),
        ("failed", 2),
    ]


def test_finished_threads_are_continued_with_their_context(project):
    def remembers(request):
        return " | ".join(request.messages)

    def lead(request):
        calls = [delegate("worker", "first"), ToolCall("SendMessage", to="T-2", message="second")]
        return calls[request.turn] if request.turn < 2 else remembers(request)

    project.prepare({"lead": lead, "worker": remembers}, PAIR)
    run(project)
    shutil.rmtree(project.root / ".claude")

    assert project.model.seen("lead")[-1].outputs[-1] == "first | second\n\n[thread T-2]"
    assert (
        project.depute("send", "RUN-01", "third", "--thread", "T-2", "--json").json["result"]
        == "first | second | third"
    )
    assert project.depute("send", "RUN-01", "More.", "--json").json["result"] == "The job. | More."
    assert project.depute("resume", "RUN-01", "--json").json["result"] == "The job. | More."
    messages = [(e["sender"], e["receiver"]) for e in project.events("RUN-01") if e["type"] == "message"]
    assert messages == [("user", "T-1"), ("T-1", "T-2"), ("T-1", "T-2"), ("user", "T-2"), ("user", "T-1")]


def test_a_thread_cannot_message_one_that_it_did_not_start(project):
    project.prepare({"lead": then_relay(ToolCall("SendMessage", to="T-1", message="Hi.")), "worker": relay}, PAIR)
    assert "does not name one thread that you started" in run(project).json["result"]


def test_each_confirmation_resumes_just_its_own_thread(project):
    def worker(request):
        return then_relay(bash(f"touch {request.messages[0]}"))(request)

    script = {"lead": turns([delegate("worker", "a"), delegate("worker", "b")], "Done."), "worker": worker}
    project.prepare(script, agent("lead", "Agent(worker)") | agent("worker", "Bash", ask="Bash"))
    gates = project.depute("run", "lead", "Go.", "--auto", "--json", expect=3).json["gates"]
    a, b = sorted(gates, key=lambda gate: gate["summary"])
    assert ("touch a" in a["summary"], a["thread"], b["thread"]) == (True, "T-2", "T-3")
    assert "--gate" in project.depute("approve", "RUN-01", expect=2).stderr

    assert a["needs_person"] is True
    project.depute("approve", "RUN-01", "--gate", a["id"], expect=3)
    assert [thread["state"] for thread in threads(project)] == ["waiting", "done", "waiting"]
    project.depute("reject", "RUN-01", "--note", "NOT-TODAY")

    assert [(project.root / name).exists() for name in "ab"] == [True, False]
    assert "NOT-TODAY" in project.model.seen("worker")[-1].outputs[0]


@pytest.mark.parametrize("parked", [False, True])
def test_cancelling_a_thread_cancels_its_subtree_and_its_spawner_carries_on(project, parked):
    script = {
        "top": then_relay(delegate("lead")),
        "lead": then_relay(delegate("worker")),
        "worker": lambda request: "Asked." if len(request.messages) > 1 else bash("touch started; sleep 600"),
    }
    files = agent("top", "Agent(lead)") | PAIR | agent("worker", "Bash", ask="Bash" if parked else None)
    project.prepare(script, files)
    driver = project.start("run", "top", "Go.")
    driver.wait() if parked else wait_for((project.root / "started").exists)

    project.depute("cancel", "RUN-01", "--thread", "T-2")
    project.depute("resume", "RUN-01") if parked else driver.wait()

    assert "the user cancelled it" in project.status("RUN-01").json["result"]
    assert [thread["state"] for thread in threads(project)] == ["done", "cancelled", "cancelled"]
    assert project.depute("send", "RUN-01", "Well?", "--thread", "T-3", "--json").json["result"] == "Asked."
    assert "cut off" in project.model.requests[-1].outputs[0]


@pytest.mark.parametrize("paused", [False, True])
def test_a_thread_without_a_slot_is_queued_and_makes_no_request_once_cancelled(project, paused):
    go = threading.Event()

    def worker(request):
        go.wait(60)
        return "Done."

    lead = turns([delegate("worker", "First"), delegate("worker", "Second")], "Over.")
    project.prepare({"lead": lead, "worker": worker}, PAIR, "[limits]\nthreads = 1")
    driver = project.start("run", "lead", "Go.")
    wait_for(lambda: project.model.seen("worker") and threads(project)[-1]["state"] == "queued")
    if paused:
        driver.signal(signal.SIGINT)
        driver.wait()
        assert {thread["state"] for thread in threads(project)} == {"paused"}

    project.depute("cancel", "RUN-01", "--thread", "T-3")
    go.set()
    project.depute("resume", "RUN-01") if paused else driver.wait()

    assert [thread["state"] for thread in threads(project)] == ["done", "done", "cancelled"]
    assert {request.messages[0] for request in project.model.seen("worker")} == {"First"}
    assert "the user cancelled it" in project.model.seen("lead")[-1].outputs[1]


def test_versions_are_pinned_for_a_run_and_kept_for_later_ones(project):
    script = {"lead": then_relay(bash("true"), delegate("worker")), "worker": lambda request: request.prompt}
    project.prepare(script, PAIR | agent("lead", "Agent(worker), Bash", ask="Bash"))
    first = project.depute("agents", "show", "worker", "--json").json["version"]
    run(project, expect=3)
    project.write({".claude/agents/worker.md": "---\nname: worker\n---\nRewritten."})
    assert project.depute("approve", "RUN-01", "--json").json["result"].startswith("You are worker.")

    project.write(agent("lead", f"Agent(worker@{first[:8]}), Bash"))
    assert run(project).json["result"].startswith("You are worker.")
    project.write(agent("lead", "Agent(worker), Bash"))
    assert run(project).json["result"].startswith("Rewritten.")


def test_a_child_inherits_its_model_and_a_change_of_model_is_pointed_out(project):
    def either(request):
        return then_relay(delegate("worker"))(request) if "Agent" in request.tools else request.model

    project.prepare(
        {"old": either, "new": either},
        agent("lead", "Agent(worker)", model="scripted:old") | agent("worker", model="sonnet"),
    )
    first = run(project)
    assert first.json["result"].startswith("old")
    assert 'worker asks for the model "sonnet", and runs on scripted:old' in first.stderr
    assert "last time" not in run(project).stderr

    project.write(agent("lead", "Agent(worker)", model="scripted:new"))
    assert "worker runs on scripted:new, and ran on scripted:old last time" in run(project).stderr


def test_an_alias_and_an_effort_reach_anthropic(project):
    project.model.script = {"claude-opus-5-6": turns("Done.")}
    project.commit(agent("lead", model="opus", effort="low"))
    project.env |= {"ANTHROPIC_API_KEY": "dummy-key", "ANTHROPIC_BASE_URL": project.model.url}
    run(project)
    assert project.model.requests[0].body["output_config"]["effort"] == "low"


def test_an_isolated_agent_leaves_the_checkout_alone_and_its_changes_are_saved(project):
    def worker(request):
        return [write("new.txt", "one"), "Wrote it.", bash("echo -n ' two' >> new.txt"), "Added."][request.turn]

    files = PAIR | agent("worker", "Write, Bash", isolation="worktree")
    project.prepare({"lead": then_relay(delegate("worker")), "worker": worker}, files)
    assert "git cherry-pick refs/depute/RUN-01/T-2" in run(project).json["result"]
    project.depute("send", "RUN-01", "More.", "--thread", "T-2")

    assert project.git("status", "--porcelain") == ""
    assert project.show("new.txt", "refs/depute/RUN-01/T-2") == "one two"
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_an_agent_works_in_the_current_folder_even_outside_a_repository(project):
    project.prepare({"lead": turns(write("made.txt"), "Done.")}, agent("lead", None))
    shutil.rmtree(project.root / ".git")
    run(project)
    assert (project.root / "made.txt").exists()
    assert "Agent" not in project.model.requests[0].tools
    assert project.status("RUN-01").json["state"] == "done"


def test_the_log_is_condensed_and_a_threads_own_stream_has_every_call(project):
    script = {"lead": then_relay(delegate("worker")), "worker": turns(ToolCall("Read", file_path="a.txt"), "Read it.")}
    project.prepare(script, PAIR | {"a.txt": "CONTENT \x1b[2J"})
    run(project)

    condensed, own = project.depute("log", "RUN-01").stdout, project.depute("log", "RUN-01", "--thread", "T-2").stdout
    assert "T-1 → T-2: Go." in condensed
    assert "done → T-1: Read it." in condensed
    assert "a.txt" not in condensed
    assert 'Read({"file_path": "a.txt"})' in own
    assert "CONTENT" in own
    assert "\x1b" not in own
    tree = project.depute("threads", "RUN-01").stdout.splitlines()
    assert [line.split("  ·")[0][:22].rstrip() for line in tree[2:]] == ["    └── ✓ T-2 worker"]
    assert "2 requests" in tree[2]


def test_a_pipeline_role_delegates_on_the_same_runtime(project):
    script = team(task(1), builder=turns(delegate("worker"), BUILT), worker=turns(write("part-1.txt"), "Done."))
    role = {".depute/agents/builder.md": "---\ntools: Read, Agent(worker)\n---\nMY-OWN-PROMPT"}
    project.prepare(script, {"greeting.txt": "hello\n"} | role | agent("worker", "Write"))
    assert project.auto().json["verified"] is True
    assert project.model.seen("builder")[0].prompt == "MY-OWN-PROMPT"
    assert "Write" not in project.model.seen("builder")[0].tools
    assert not (project.root / "part-1.txt").exists()


def test_180_workers_outlive_three_kills_and_each_summary_arrives_once(project):
    def lead(request):
        return [delegate("worker", f"Job {n}.") for n in range(request.turn * 60, 180)][:60] or "Done."

    def worker(request):
        return turns(ToolCall("Read", file_path="depute.toml"), f"Did {request.messages[0]}")(request)

    project.prepare({"lead": lead, "worker": worker}, PAIR, "[limits]\nthreads = 10\n")
    command, repeated = ("run", "lead", "Go."), 0
    for requests in (40, 150, 300):
        driver = project.start(*command)
        wait_for(lambda requests=requests: len(project.model.requests) >= requests)
        driver.kill()
        lost = len(project.model.requests) - project.status("RUN-01").json["usage"]["requests"] - repeated
        assert lost <= 10
        command, repeated = ("resume", "RUN-01"), repeated + lost

    assert project.depute(*command, "--json").json["usage"]["requests"] == 364
    assert len(project.model.requests) <= 364 + 3 * 10
    summaries = [output.split("\n")[0] for output in project.model.seen("lead")[-1].outputs]
    assert summaries == [f"Did Job {n}." for n in range(180)]


def test_what_an_agent_from_a_bare_roster_does_not_get_is_reported_when_it_is_called(project):
    files = agent("lead", "Agent") | agent("worker", "WebFetch") | agent("idle", "WebSearch")
    project.prepare({"lead": turns([delegate("worker")] * 2, "Done."), "worker": turns("Fine.")}, files)
    said = run(project).stderr
    assert (said.count("WebFetch"), said.count("WebSearch")) == (1, 0)


def test_a_new_journal_gives_out_no_id_under_which_files_are_saved(project):
    project.prepare({"lead": turns("Done.")}, agent("lead"))
    project.git("update-ref", "refs/depute/RUN-04/T-1", "HEAD")
    assert run(project).json["id"] == "RUN-05"


def test_an_isolated_agent_whose_folder_was_lost_before_its_files_were_saved_is_told_so(project):
    def worker(request):
        if "Your folder was lost" in request.text:
            return "Wrote it again." if request.turn > 3 else write("new.txt", "again")
        return [write("new.txt", "one"), bash(f"touch {started}; sleep 60"), "Wrote it."][request.turn]

    started = project.scratch / "started"
    project.prepare({"lead": worker}, agent("lead", "Write, Bash", isolation="worktree"))
    driver = project.start("run", "lead", "Go.")
    wait_for(started.exists)
    driver.kill()
    shutil.rmtree(Path(project.env["HOME"], ".local/state/depute/worktrees"))

    assert project.depute("resume", "RUN-01", "--json").json["result"].startswith("Wrote it again.")
    assert project.show("new.txt", "refs/depute/RUN-01/T-1") == "again"


def test_children_that_fail_and_a_budget_that_cannot_hold_are_pointed_out(project):
    project.prepare({"lead": turns(delegate("worker"), "All is well."), "worker": turns(Failure(400))}, PAIR)

    outcome = project.depute("run", "lead", "Go.", "--budget", "1", "--json")

    assert outcome.json["notes"] == ["Threads that failed on the way: T-2."]
    assert "--budget does not bound scripted:lead" in outcome.stderr
