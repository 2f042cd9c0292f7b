"""Judging a night's work and acting on it, in a real browser."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from depute.journal.events import Noted
from depute.testing import turns

from support.project import wait_for
from support.roles import BUILT, bash, builders, finding, findings, task, team, write
from support.servers.dashboard import button, made_up_run

pytestmark = pytest.mark.web

LOUD = "test ! -f bad || { seq 12000; echo THE-$(echo END); exit 1; }"
CODE = "def sign(a, seen=[]):\n    seen.append(a)\n    if a < 0:\n        return -1\n    return 1\n"
TEST = (
    "import unittest, calc\n\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert calc.sign(2) == 1\n"
)


def test_a_failed_work_is_retried_judged_and_merged_through_the_page_alone(project, model, page):
    def builder(request):
        last = bash("rm bad") if "NOT-BAD" in request.text else write("bad")
        return turns([write("calc.py", CODE), write("test_calc.py", TEST), last], BUILT)(request)

    slight = turns(findings(finding("low", "Zero counts as positive", file="calc.py", line=5)))
    script = team(task(1, verify=["python -m unittest test_calc"]), builder=builder, reviewer=slight)
    project.prepare(script, settings=f"[checks]\nloud = '{LOUD}'\n[limits]\nattempts = 1\n[roles.bilder]")
    project.auto(expect=1)

    page.get_by_role("link", name="WORK-01").click()
    page.locator("#failed-TASK-01").get_by_role("link", name="TASK-01").click()
    expect(page.locator("#checks")).to_contain_text("12000\nTHE-END")
    whole = page.request.get(page.get_by_role("link", name="Read all of it").evaluate("link => link.href")).text()
    assert whole.split() == [*map(str, range(1, 12001)), "THE-END"]
    page.get_by_label("A hint for the builder").fill("NOT-BAD")
    button(page, "Retry TASK-01").click()

    expect(page.locator("#run-state")).to_have_text("done, verified")
    page.get_by_role("link", name="Review and merge").click()
    expect(page.locator("#AC-1")).to_contain_text("proven by")
    expect(page.locator("#warnings")).to_contain_text("names no agent")
    expect(page.locator("#warnings")).not_to_contain_text("with no key")
    expect(page.locator(".diff > div:has-text('    return 1') + aside")).to_contain_text("Zero counts as positive")
    expect(page.locator(".diff > div:has-text('seen.append') + aside").first).to_contain_text("Missed break")
    button(page, "Merge into main").click()

    expect(page.get_by_text("Merged depute/WORK-01 into main.")).to_be_visible()
    expect(page.locator("#run-state")).to_have_text("done, verified merged")
    expect(button(page, "Merge into main")).to_have_count(0)
    assert project.show("calc.py", "main") == CODE.strip()


def test_ten_live_tabs_and_hundreds_of_loads_at_once_all_answer_and_a_message_is_sent(project, model, page, dashboard):
    def builder(request):
        may_end.wait(120)
        return turns(write("part-1.txt", "1"), BUILT)(request)

    may_end, views = threading.Event(), ["", "/tasks", "/criteria", "/tasks/TASK-01", "/merge"] * 2
    project.prepare(team(task(1), builder=builder))
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: model.seen("builder"))
    tabs = [page.context.new_page() for _ in views]
    for tab, view in zip(tabs, views, strict=True):
        tab.goto(f"{dashboard.home}runs/WORK-01{view}")

    with ThreadPoolExecutor(100) as pool:
        loads = pool.map(lambda view: dashboard.get(f"runs/WORK-01{view}").status_code, views * 30)
        assert set(loads) == {200}

    tabs[0].get_by_text("Send the agents a message").click()
    tabs[0].get_by_label("What should they do differently?").fill("USE-SEVEN")
    button(tabs[0], "Send").click()
    expect(tabs[0].get_by_text("Sent to TASK-01.")).to_be_visible()
    may_end.set()
    for tab in tabs:
        expect(tab.locator("#run-state")).to_have_text("done, verified")
    assert (driver.wait(), "USE-SEVEN" in model.seen("builder")[1].text) == (0, True)


def test_a_reason_keeps_the_choice_and_a_second_click_undoes_nothing(project, page):
    project.prepare(team(task(1), builder=builders(TASK_01=turns(write("greeting.txt", "go away"), BUILT))))
    project.gated(expect=3)
    page.get_by_role("link", name="WORK-01").first.click()

    page.get_by_label("Abort the work").check()
    page.get_by_label("A note").fill("It is the wrong idea.")
    button(page, "Answer").click()

    expect(page.locator("#run-state")).to_have_text("cancelled")
    expect(page.locator(".node .words").first).to_contain_text("cancelled")
    button(page, "Resume").click()
    expect(page.locator("#run-state")).to_have_text("waiting")
    button(page, "Cancel the run").dblclick(delay=150)
    expect(page.locator("#run-state")).to_have_text("cancelled")
    expect(page.locator("body")).not_to_have_class("settling")
    assert project.status().json["state"] == "cancelled"


def test_a_log_that_is_being_read_stays_where_it_is_and_a_cut_line_opens(project, page, dashboard):
    def note(numbers):
        with more() as change:
            for number in numbers:
                change.add_event(Noted(text=f"Line {number}. {'word ' * 60}End of {number}."))

    more = made_up_run(project)
    note(range(150))
    page.goto(f"{dashboard.home}runs/RUN-01/log")
    note([150])
    page.locator("summary", has_text="Line 150.").wait_for()
    page.locator("summary", has_text="Line 60.").click()

    note(range(151, 400))

    expect(page.get_by_role("link", name="249 newer events")).to_be_visible()
    expect(page.get_by_text("End of 60.")).to_be_in_viewport()


def test_a_failing_attempt_stays_in_view_when_the_next_begins(project, model, page, dashboard):
    def builder(request):
        may_go_on.wait(120)
        return turns(write("part-1.txt" if "Attempt: 2" in request.text else "other.txt"), BUILT)(request)

    may_go_on = threading.Event()
    project.prepare(team(task(1), builder=builder))
    project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: model.seen("builder"))
    page.goto(f"{dashboard.home}runs/WORK-01/tasks/TASK-01")

    may_go_on.set()

    expect(page.locator("#run-state")).to_have_text(re.compile("done"))
    expect(page.locator("#attempts [aria-current]")).to_contain_text("Attempt 1")
    expect(page.locator("#objection")).to_be_visible()
