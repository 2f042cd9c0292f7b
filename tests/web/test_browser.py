import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from depute.journal.changes import changing
from depute.journal.events import Noted
from depute.journal.records import Question
from depute.testing import Result, turns

from support.project import CHECKS
from support.roles import BUILT, ask, bash, finding, findings, task, team, write
from support.servers.dashboard import PATIENCE_MS, add_thread, button, journal_of, made_up_run

pytestmark = pytest.mark.web


MARKUP = "\"'></title></textarea></pre></svg><img src=/pwned onerror=alert(1)><script>alert(1)</script>{{7*7}}"
HOSTILE = f"{MARKUP}\x1b]0;owned\x07\u202e{'W' * 90}"


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError("Tab does not reach it")


def builds_what_is_chosen(request):
    chosen = "sqlite" if "Answer: sqlite" in request.text else None
    return turns(*[ask()] * (not chosen), write("part-1.txt", chosen or "files"), BUILT)(request)


def test_a_gated_work_goes_from_start_to_done_and_is_overturned_through_the_page_alone(project, model, page):
    project.prepare(team(task(1), builder=builds_what_is_chosen))
    assert "token" not in page.url
    keys = page.keyboard

    tab_to(page, page.get_by_label("What do you want?"))
    keys.type("Add the parts.")
    tab_to(page, button(page, "Start the work"))
    keys.press("Enter")
    expect(page.locator("#gate-WORK-01-G-1")).to_contain_text("Part 1 exists.")
    expect(page).to_have_title(re.compile(r"^\(1\) WORK-01"))
    tab_to(page, page.get_by_text("Reject with a note"))
    keys.press("Enter")
    keys.press("Tab")
    keys.type("Be more exact.")
    keys.press("Control+Enter")
    tab_to(page, page.locator("#approve-WORK-01-G-2 button"))
    assert "Be more exact." in model.seen("specifier")[-1].text
    keys.press("Space")
    expect(page.locator("#gate-WORK-01-G-3")).to_contain_text("$ test -f part-1.txt")

    page.get_by_role("link", name="1 open gate").click()
    page.locator("#inbox").get_by_role("button", name="Approve").click()
    button(page, "Answer").click()
    expect(page.get_by_role("alert")).to_contain_text("Pick an option")
    page.get_by_label("files").check()
    page.get_by_label("A note").fill("Keep it plain.")
    button(page, "Answer").click()
    expect(page.locator("#run-WORK-01 .state")).to_have_text("done, verified")
    assert project.show("part-1.txt") == "files"

    page.get_by_role("link", name="WORK-01", exact=True).click()
    expect(page.locator("#D-01")).to_contain_text("Keep it plain.")
    page.get_by_text("Overturn D-01").click()
    page.get_by_label("sqlite").check()
    button(page, "Overturn").click()
    expect(page.locator(".gate")).to_contain_text("Redone:")
    button(page, "Approve").click()
    expect(page.locator("#run-header")).to_contain_text(re.compile(r"done, verified\s*revision 2"))
    assert project.show("part-1.txt") == "sqlite"
    page.locator(".node").click()
    expect(page.locator(".diff .added")).to_have_text(["+files", "+sqlite"])
    page.get_by_role("link", name="Criteria").click()
    expect(page.locator("#AC-1")).to_contain_text("Read it.")


def test_a_revision_can_be_asked_for_without_javascript(project, browser, dashboard):
    project.prepare(team(task(1)))
    project.auto()
    with browser.new_context(java_script_enabled=False) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.goto(dashboard.url)
        page.get_by_role("link", name="WORK-01").click()
        page.get_by_text("Revise the requirement").click()
        button(page, "Revise").click()
        expect(page.get_by_role("alert")).to_contain_text("Say what should change")
        page.get_by_label("What should be different?").fill("Make it two.")
        button(page, "Revise").click()
        expect(page.locator("#latest")).to_contain_text("revision asked for: Make it two.")


def test_live_updates_keep_what_the_person_is_doing_and_tell_of_what_has_died(project, dashboard, page):
    hold = threading.Event()
    project.prepare(team(task(1), planner=lambda _: hold.wait(120) and "Too late."))
    project.depute("work", "Add the parts.", expect=3)
    page.set_viewport_size({"width": 375, "height": 400})
    page.goto(f"{dashboard.home}runs/WORK-01")
    page.get_by_text("Reject with a note").click()
    note = page.get_by_label("What should change?")
    note.press_sequentially("Half a ")
    scrolled = page.evaluate("scrollY")

    with changing(journal_of(project), "WORK-01") as change:
        change.add_event(Noted(text="Something new."))
        change.open_gate("another", Question("decision", "And this?"))
    expect(page.locator("#latest")).to_contain_text("Something new.")
    expect(page).to_have_title(re.compile(r"^\(2\) "))
    assert page.evaluate("scrollY") == scrolled > 0
    page.keyboard.type("thought")
    expect(note).to_have_value("Half a thought")

    driver = project.start("approve", "WORK-01", "--gate", "G-1")
    expect(page.locator("#rescued")).to_contain_text("Half a thought")
    expect(page.locator("#latest")).to_contain_text("planner started")
    driver.kill()
    hold.set()
    expect(page.locator("#run-state")).to_contain_text("paused")
    expect(button(page, "Resume")).to_be_visible()

    expect(page.locator("#lost")).to_be_hidden()
    dashboard.process.kill()
    expect(page.locator("#lost")).to_be_visible()


def test_a_page_on_another_port_is_not_sent_the_cookie(dashboard, page):
    heard = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.context.new_page().goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()

    assert heard and "cookie" not in "".join(heard).lower()


def hostile_team():
    handoff = Result(**dict.fromkeys(("what", "why", "caution", "incomplete"), HOSTILE), subject="Add it")
    writes = [write("<img src=x>.txt", HOSTILE), write("untested.py", f"def text(): return {HOSTILE!r}\n")]
    steps = (ask(HOSTILE, [HOSTILE, f"Or {HOSTILE}"]), bash(f"false # {HOSTILE}"), writes)
    command = "cat ./?img*.txt # <img src=x>"
    criteria = [{"id": "AC-1", "text": HOSTILE}]
    judged = [{"id": name, "met": True, "evidence": HOSTILE} for name in ("AC-1", HOSTILE)]
    planned = task(1, title=HOSTILE, description=HOSTILE, files=[HOSTILE], verify=[command])
    return {
        "specifier": turns(Result(title=HOSTILE, summary=HOSTILE, criteria=criteria, non_goals=[HOSTILE])),
        "planner": turns(Result(design=HOSTILE, tasks=[planned])),
        "builder": turns(*steps, handoff),
        "verifier": turns(Result(verdict="pass", criteria=judged, feedback=HOSTILE)),
        "reviewer": turns(findings(finding("low", HOSTILE, file="<img src=x>.txt", scenario=HOSTILE))),
    }


def test_hostile_text_stays_text_on_every_page_and_fits_a_phone(project, dashboard, page):
    page.set_viewport_size({"width": 375, "height": 700})

    def assert_inert(path=None):
        if path is not None:
            assert page.goto(dashboard.home + path).ok
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        shown = page.locator("html").text_content()
        assert MARKUP[:50] in page.locator("main").text_content(), path
        assert not re.search("[\x1b\x07\u202e]", shown), path
        assert page.locator("body script, main img, [onerror], a[href^='javascript']").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path

    project.prepare(hostile_team(), settings=f"{CHECKS}[limits]\nattempts = 1")
    project.depute("work", HOSTILE, expect=3)
    expect(page.locator(".gate")).to_be_visible()
    assert_inert()
    for _ in ("plan", "question"):
        project.depute("approve", "WORK-01", expect=3)
        assert_inert("runs/WORK-01")
    project.depute("answer", "WORK-01", HOSTILE, "--note", HOSTILE, expect=4)  # Its builder left something undone.
    for view in ("", "/tasks", "/tasks/TASK-01", "/criteria", "/findings", "/log", "/threads/T-3"):
        assert_inert(f"runs/WORK-01{view}")
    page.goto(f"{dashboard.home}runs/WORK-01/tasks/TASK-01")
    expect(page.locator("#proof")).to_contain_text("Missed at untested.py:1")

    row = {"issue": 1, "title": HOSTILE, "work": None, "pull": "javascript:alert(1)", "state": "done", "outcome": ""}
    facts = {"result": {HOSTILE: HOSTILE}, "pull": "javascript:alert(1)", "issue": f"https://x/{MARKUP}"}
    with made_up_run(project, title=HOSTILE, issues=[row], notes=[HOSTILE], **facts)() as change:
        add_thread(change, "key", HOSTILE, label=HOSTILE, model=HOSTILE)
        change.set_run(reason=HOSTILE)
        change.open_gate("key", Question("confirmation", HOSTILE, task=HOSTILE))
    for path in ("runs/RUN-01", "runs/RUN-01/timeline", "runs/RUN-01/cost", "runs/RUN-01/threads/T-1", ""):
        assert_inert(path)

    page.get_by_label("What do you want?").fill(HOSTILE)
    page.get_by_label("Budget").fill(MARKUP)
    button(page, "Start the work").click()
    expect(page.get_by_role("alert")).to_be_focused()
    assert_inert()
