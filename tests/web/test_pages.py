import html
import re

from depute.journal.events import Call, Reply, ThreadChanged, ThreadEnded, ToolResult
from depute.journal.records import Usage
from depute.pipeline.state.events import PlanApproved
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.role_results import Plan, Task
from depute.runtime.reporting.status import Status
from depute.testing import Result, turns
from depute.web import diffs, task_graph
from depute.web.timeline import Timeline
from depute.workspace.branches.branch import Branch
from depute.workspace.git import Git

from support import calc
from support.roles import BUILT, builders, task, team, write
from support.servers.dashboard import add_thread, journal_of, made_up_run

DONE = ThreadEnded(state="done", receiver="depute")


def test_a_long_run_is_paged_and_says_what_is_left_out(project, dashboard):
    with made_up_run(project)() as change:
        for number in range(250):
            add_thread(change, str(number), parent="T-1" if number else None)
        for number in range(120):
            call = Call(id=str(number), name="Bash", arguments="not JSON" if number else {"command": "yes"})
            change.add_event(Reply(text="", calls=[call], usage=Usage()), "T-1")
            change.add_event(ToolResult(call=call.id, name="Bash", output="y" * (1 if number else 900_000)), "T-1")

    assert "201\N{EN DASH}250 of 250 threads" in dashboard.get("runs/RUN-01/timeline?page=99").text
    transcript = dashboard.get("runs/RUN-01/threads/T-1").text
    assert "of 241 events" in transcript and len(transcript) < 150_000
    whole = dashboard.get(re.search(r'(runs/RUN-01/events/\d+)">Read all of it', transcript)[1])
    assert whole.headers["content-type"].startswith("text/plain") and whole.text.count("y") == 900_000
    for path in ("", "/cost", "/log?until=-1", "/log?until=²", "/timeline?state=%22", "/threads/t-1?page=2"):
        assert dashboard.get(f"runs/RUN-01{path}").status_code == 200
    for path in (
        "2",
        "1/tasks",
        "1/tasks/TASK-01",
        "1/threads/T-999",
        "1/events/0",
        "1/rows",
        "1/diff",
        f"1/events/{'9' * 30}",
        "%00",
    ):
        assert dashboard.get(f"runs/RUN-0{path}").status_code == 404


def test_the_largest_plan_is_drawn(project, dashboard):
    tasks = [Task(**task(number, after=range(max(1, number - 40), number - 20))) for number in range(1, 501)]
    with made_up_run(project, "work")() as change:
        Progress().record(change, PlanApproved(plan=Plan(design="", tasks=tasks)))

    page = dashboard.get("runs/WORK-01").text

    assert page.count('id="wide-TASK') == 50 and "Arrows between pages are left out" in page
    assert 'id="wide-TASK-500"' in dashboard.get("runs/WORK-01?page=10").text
    assert "of 500 tasks" in dashboard.get("runs/WORK-01/tasks").text
    assert "No attempt has been made" in dashboard.get("runs/WORK-01/tasks/TASK-500?attempt=7").text


def test_the_criteria_and_a_task_show_what_is_proven_and_a_missed_break_as_text(project, dashboard):
    markup = "<img src=x onerror=alert(1)>"
    untested = f"{calc.MENDED}\n\ndef banner(): return '{markup}\x1b'\n"
    builder = builders(
        TASK_01=turns([write("calc.py", untested), write("test_<b>.py", calc.suite(double=calc.DOUBLE))], BUILT),
        TASK_02=turns(write("part-2.txt"), Result(**BUILT.fields, incomplete=markup)),
    )
    project.prepare(team(task(1, verify=[]), task(2, [1]), builder=builder), calc.GREEN, calc.settings(calc.PYTEST))
    project.auto(expect=4)

    def shown(view, part):
        """The words of one element, on a page where nothing that a model wrote is markup."""
        page = dashboard.get(f"runs/WORK-01/{view}").text
        assert not re.search("<img src=x|<b>|\x1b", page)
        inside = re.search(rf'(?s)<(\w+)[^>]* id="{part}">(.*?)</\1>', page)[2]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", inside)).split())

    proven, unproven = (
        "It is proven by test_<b>.py::Calc::test_double.",
        f"It is unproven: its builder left undone: {markup}.",
    )
    assert f"Part 1 exists. proven {proven}" in shown("criteria", "AC-1")
    assert f"Part 2 exists. unproven {unproven}" in shown("criteria", "AC-2")
    first = shown("tasks/TASK-01", "proof")
    assert f"AC-1 {proven} proven" in first
    assert f"Missed at calc.py:9 : banner emptied - def banner(): return '{markup}" in first
    assert f"AC-2 {unproven} unproven" in shown("tasks/TASK-02", "proof")


def test_a_task_is_drawn_below_what_it_builds_on_and_implied_arrows_are_left_out():
    tasks = [Task(**each) for each in (task(1, [2, 5]), task(2, [3, 4, 5]), task(3), task(4), task(5))]
    for drawn in task_graph.draw_for_screens(tasks):
        rows = {node.task.id: node.row for node in drawn.nodes}
        assert all(rows[name] < rows[each.id] for each in tasks for name in each.depends_on)
        assert len({(node.x, node.y) for node in drawn.nodes}) == 5 and len(drawn.edges) == 4


def test_a_cost_that_is_not_known_is_never_zero(project, dashboard):
    with made_up_run(project)() as change:
        for agent, cost in (("priced", 1.5), ("local", None), ("cheap", 0.0001)):
            change.set_thread(add_thread(change, agent, agent), requests=1, input_tokens=10, cost_usd=cost)

    page = dashboard.get("runs/RUN-01/cost").text

    assert re.findall(r"<td>(.*)</td>\n</tr>", page)[:4] == [
        "$1.50",
        "under $0.01",
        "cost unknown",
        "$1.50 plus 1 request of unknown cost",
    ]


def test_the_timeline_tells_work_from_waiting_and_shortens_a_night_at_a_gate(project):
    with made_up_run(project)() as change:
        start = change.now

        def at(seconds, event, thread):
            change.now = start + seconds
            change.add_event(event, thread)

        parent = add_thread(change, "parent")
        change.now += 10
        first, second = (add_thread(change, key, parent=parent) for key in "ab")
        third = add_thread(change, "c", parent=parent)
        at(10.3, ThreadChanged(state="queued"), third)
        at(15, DONE, first)
        at(15, ThreadChanged(state="running"), third)
        at(20, DONE, second)
        at(20, DONE, third)
        at(30, ThreadChanged(state="waiting"), parent)
        change.set_state("waiting")
        change.now = start + 30_000
        change.set_state("running")
        at(30_000, ThreadChanged(state="running"), parent)
        at(30_010, DONE, parent)
        change.set_state("done")
    journal = journal_of(project)

    timeline = Timeline(journal, Status.of(journal, "RUN-01"), journal.threads("RUN-01"))

    bars = timeline.bars(parent)
    assert [bar.kind for bar in bars] == ["running", "delegating", "running", "waiting", "running"]
    assert round(bars[3].seconds) == 29_970 and bars[3].width < 6
    assert [bar.kind for bar in timeline.bars(third)] == ["queued", "running"]
    assert max(timeline.load) == 2


def test_a_diff_is_numbered_and_cut_to_size(project):
    project.commit({"old name.txt": "same\n" * 9, "b/edit.txt": "one\ntwo\n"})
    project.git("mv", "old name.txt", "new name.txt")
    project.commit({"b/edit.txt": "one\ndiff --git x\n", "long.txt": "x" * 9000 + "\ny" * 5000, "raw": b"\0\xff"})
    base, commit = project.git("rev-parse", "HEAD~", "HEAD").split()

    edit, long, renamed, raw = diffs.of(Branch(Git(project.root), "WORK-01"), base, commit).files

    assert edit.name == "b/edit.txt"
    assert [(line.kind, line.number) for line in edit.lines[1:]] == [("same", 1), ("removed", 2), ("added", 2)]
    assert long.added == 5001 and long.left_out > 4000 and len(long.lines[1].text) < 600
    assert (renamed.name, renamed.facts) == ("new name.txt", ["rename from old name.txt"])
    assert raw.facts == ["new file", "binary, or too large to show"]
    assert "cannot show" in diffs.of(Branch(Git(project.root), "WORK-01"), base, "f" * 40).problem
