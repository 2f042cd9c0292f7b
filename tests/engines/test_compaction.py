import json
import re

import pytest

from depute.testing import Failure, ToolCall

from support.agents import agent

WINDOW = 8000
PAGES = {f"page-{n}.txt": f"PAGE-{n} " + "filler words\n" * 350 for n in range(12)}


def reader(request):
    """Reads page after page, knowing how far it has come only from what it can see."""
    if len(json.dumps(request.body)) // 4 > WINDOW:
        return Failure(400, "maximum context length exceeded", "context_length_exceeded")
    seen = max(map(int, re.findall(r"PAGE-(\d+)", request.text)), default=-1)
    if not request.tools:
        return f"I have read up to PAGE-{seen}."
    return ToolCall("Read", file_path=f"page-{seen + 1}.txt") if seen < 11 else f"Finished: {request.messages[0]}"


@pytest.mark.parametrize("known_window", [True, False])
def test_a_long_thread_is_compacted_and_keeps_its_brief(project, known_window):
    project.prepare({"reader": reader}, agent("reader") | PAGES, "[limits]\nrequests = 9\n")
    if known_window:
        settings = project.root / "depute.toml"
        settings.write_text(settings.read_text().replace("base_url", f"context_window = {WINDOW}\nbase_url"))
    project.depute("run", "reader", "THE-BRIEF", "--json", expect=3)

    done = project.depute("approve", "RUN-01", "--json").json

    assert done["result"] == "Finished: THE-BRIEF"
    events = project.events("RUN-01", "--thread", "T-1")
    assert sum(event["type"] == "tool_result" for event in events) == 12
    assert sum(event.get("compacts", False) for event in events) >= 2
    overflows = len(project.model.requests) - done["usage"]["requests"]
    assert (overflows == 0) == known_window


def test_a_brief_that_can_never_fit_fails_the_thread(project):
    project.prepare({"reader": reader}, agent("reader"))
    assert "context window" in project.depute("run", "reader", "x" * 50_000, "--json", expect=1).json["reason"]
    assert len(project.model.requests) == 1
