"""Before the first request, a run says who works on what, and who pays."""

from depute.testing import turns

from support.agents import agent, delegate, then_relay
from support.engines import KEY, assign_engines
from support.project import STARTER
from support.roles import quick, task, team


def notes_before_the_first_thread(project, run):
    events = project.events(run)
    first = next(n for n, event in enumerate(events) if event["type"] == "thread_started")
    return [event["text"] for event in events[:first] if event["type"] == "noted"]


def test_roles_on_the_same_terms_share_a_line_that_names_the_keys_variable(project):
    script = team(task(1))
    project.model.script = {
        "any": lambda request: script["builder" if "Write" in request.tools else "verifier"](request)
    }
    project.commit(STARTER | {"depute.toml": 'model = "anthropic:any"\nreview.enabled = false\nchecks.test = "true"'})
    project.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": project.model.url}

    shown = project.auto(*quick()).stderr

    [line] = [note for note in notes_before_the_first_thread(project, "WORK-01") if "billed" in note]
    assert "builder, verifier: api with anthropic:any, billed to the key in ANTHROPIC_API_KEY at 127.0.0.1:" in line
    assert (line in shown, KEY in shown) == (True, False)


def test_a_server_with_no_key_is_named_for_each_agent_of_a_roster(project):
    script = {"lead": then_relay(delegate("worker")), "worker": turns("Done.")}
    project.prepare(script, agent("lead", "Agent(worker)") | agent("worker"))
    project.depute("run", "lead", "Go.")
    address = project.model.url.removeprefix("http://")
    assert notes_before_the_first_thread(project, "RUN-01")[:2] == [
        f"{name}: api with scripted:{name}, on a local server at {address}, with no key" for name in script
    ]


def test_who_would_pay_for_a_fallback_is_said_too(project):
    tables = {"own": {"kind": "acp", "command": ["sh"]}}
    assign_engines(
        project, {"solo": turns("Done.")}, {}, agent("solo"), tables=tables, roles={"solo": {"fallback": "own"}}
    )
    project.depute("run", "solo", "Go.")
    own, fallback = notes_before_the_first_thread(project, "RUN-01")[0].split("; ")
    assert "billed to the key in PROVIDER_KEY" in own
    assert fallback == "falls back to own with openai-chat:solo, on the login or key that sh is set up with"
