from pathlib import Path

import pytest

from depute.testing import Failure, Result, ToolCall, turns

from support.engines import assign_engines, install
from support.roles import bash, write

ROLES = ("specifier", "planner", "builder", "verifier")


def able(request):
    word = request.outputs and request.outputs[0].split()[-1]
    steps = [ToolCall("Read", file_path="word.txt"), write("copy.txt", word), bash("sh command.sh")]
    return steps[request.turn] if request.turn < 3 else Result(word=request.outputs[0], printed=request.outputs[2])


def trials(outcome):
    return [each for each in outcome.json["diagnoses"] if each["name"] == "live"]


def test_only_live_spends_and_it_says_what_each_model_did_and_leaves_nothing(project):
    script = {
        "specifier": able,
        "planner": turns(Result(word="guessed", printed="guessed")),
        "builder": turns(Failure(529, "OVERLOADED")),
        "verifier": turns(Failure(401, "BAD-KEY")),
    }
    project.prepare(
        script, settings=f"notify = 'touch {project.scratch}/notified'\n[prices.specifier]\ninput = 1\noutput = 1"
    )
    project.depute("doctor", "--quick")
    assert project.model.requests == []
    before = set(Path(project.env["HOME"]).rglob("*/*/*/*/*"))

    outcome = project.depute("doctor", "--quick", "--live", "--json", expect=2)

    good, lying, down, refused = trials(outcome)
    assert "real requests to 4 models" in outcome.stderr
    assert (good["state"], good["usage"]["requests"], good["usage"]["cost_usd"] > 0) == ("ok", 4, True)
    assert "It can submit a result.\nIt did not read a file, write a file, run a command." in lying["detail"]
    assert ("OVERLOADED" in down["detail"], "BAD-KEY" in refused["detail"]) == (True, True)
    assert set(Path(project.env["HOME"]).rglob("*/*/*/*/*")) == before
    assert (project.git("status", "--porcelain"), (project.scratch / "notified").exists()) == ("", False)


@pytest.mark.programs
def test_each_program_is_tried(project):
    install(project)
    assign_engines(project, dict.fromkeys(ROLES, able), {"builder": "claude-code", "verifier": "codex"})
    tried = trials(project.depute("doctor", "--quick", "--live", "--json"))
    assert [each["detail"].split()[0] for each in tried] == ["api", "api", "claude-code", "codex"]
