"""Rate limits, outages and where the token goes. The client is the same for both forges."""

import asyncio
import math

import pytest

from depute.errors import Paused, UsageError
from depute.forges.client import RATE_LIMIT_WAIT
from depute.forges.connection import preflight
from depute.forges.forge import ForgeError, Merged, Uncertain
from depute.journal.lease import LeaseLost

from support.forges.github import Fault, serve

pytestmark = [pytest.mark.forge, pytest.mark.parametrize("forge_kind", ["github"])]

NOON = "Thu, 01 Jan 2026 12:00:00 GMT"
SPENT = {"Date": NOON, "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1767270000"}  # Twenty minutes later.
SECONDARY = "You have exceeded a secondary rate limit."


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (Fault(403, "API rate limit exceeded", SPENT), [1201]),
        (Fault(429, SECONDARY, {"Retry-After": "7"}, times=2), [7, 7]),
        (Fault(429, SECONDARY, {"Date": NOON, "Retry-After": "Thu, 01 Jan 2026 12:00:30 GMT"}), [31]),
        (Fault(403, SECONDARY, times=3), [60, 120, 240]),
    ],
)
def test_a_limited_write_waits_as_told_and_happens_once(hosted, forge, waits, fault, expected):
    hosted.server.faults.append(Fault(**vars(fault)))
    forge.create_issue("Once", "")
    assert (waits, len(hosted.issues())) == (expected, 1)


def test_a_lasting_rate_limit_pauses(hosted, forge, waits):
    hosted.server.faults.append(Fault(403, SECONDARY, times=math.inf))
    with pytest.raises(Paused, match="secondary rate limit"):
        forge.me()
    assert 1800 < sum(waits) <= RATE_LIMIT_WAIT


def test_a_read_outlasts_a_short_outage(hosted, forge, waits):
    forge.me()
    hosted.server.faults += [Fault(502, times=2), Fault(None, times=2)]
    assert forge.repository().can_push
    assert waits == [1, 2, 4, 8]


def test_a_lasting_outage_pauses_every_caller_after_one_wait(hosted, forge, waits):
    forge.me()
    hosted.server.faults.append(outage := Fault(503, times=math.inf))
    for _ in range(3):
        with pytest.raises(Paused, match="does not answer: 503"):
            forge.repository()
    assert (sum(waits), max(waits)) == (600, 60)
    outage.times = 1
    with pytest.raises(Paused):
        forge.repository()
    assert forge.repository().can_push


@pytest.mark.parametrize("status", [502, None])
def test_a_write_that_may_have_happened_is_not_sent_again(hosted, forge, status):
    hosted.depute.push("work", {"new.txt": "new\n"})
    hosted.server.faults.append(Fault(status, times=3, after=True))
    writes = [
        lambda: forge.create_issue("Once", ""),
        lambda: forge.add_comment(1, "Once"),
        lambda: forge.create_pull("work", "main", "Once", ""),
    ]
    for write in writes:
        with pytest.raises(Uncertain):
            write()
    assert (len(forge.own_issues()), len(forge.comments(1)), forge.pull_for("work").number) == (1, 1, 2)


def test_a_merge_whose_answer_was_lost_is_still_a_merge(hosted, forge):
    head = hosted.depute.push("work", {"new.txt": "new\n"})
    number = hosted.depute.open_pull("work")
    hosted.server.faults.append(Fault(None, operation="pulls/merge", after=True))
    assert forge.merge(number, head, "merge", "Land it") == Merged(hosted.tip())


def test_a_write_that_never_left_is_tried_again_and_a_forge_that_never_answered_is_not_waited_for(open_forge, waits):
    with serve(None) as url:
        pass
    with pytest.raises(Paused, match="Check the address"):
        open_forge(url=url).add_comment(1, "Hello")
    assert waits == [1, 2]


def test_writes_are_spaced_and_reads_are_not(open_forge, waits):
    forge = open_forge(write_interval=1000)

    async def use():
        await asyncio.gather(*(forge.forge.create_issue("One of three", "") for _ in range(3)), forge.forge.me())

    forge.run(use())
    assert [wait > 0 for wait in waits] == [True, True]


def test_neither_a_link_nor_a_log_takes_the_token_to_another_host(hosted, forge):
    hosted.server.link_url = hosted.server.storage_url
    number = hosted.maintainer.open_issue("Busy")
    for _ in range(101):
        hosted.state.issues_create_comment("outsider", number, "Me too")
    hosted.report(hosted.tip(), "failure", log="noise\n" * 50_000 + "\x1b[31mFAILED\x1b[0m\n")

    assert len(forge.comments(number)) == 101
    (job,) = forge.ci(hosted.tip()).failures
    assert job.report.endswith("noise\nFAILED\n")
    assert len(job.report) <= 100_000
    assert [headers["Authorization"] for headers in hosted.server.storage_requests] == [None]


def test_a_redirect_is_followed_by_neither_the_client_nor_git(project, hosted, open_forge):
    elsewhere = hosted.server.storage_url
    with serve(lambda method, target, headers, body: (301, {"Location": elsewhere + target}, b"")) as url:
        forge = open_forge(url=url)
        with pytest.raises(ForgeError, match=r"has moved to .* update the remote"):
            forge.me()
        project.env |= forge.git_environment()
        with pytest.raises(AssertionError, match="301"):
            project.git("fetch", forge.address.git_url)
    assert hosted.server.storage_requests == []


def test_preflight_explains_a_server_that_is_no_forge(open_forge):
    with serve(lambda *request: (200, {}, b"<html>")) as url:
        forge = open_forge(url=url)
        with pytest.raises(UsageError, match="Check `url` and `kind`"):
            forge.run(preflight(forge.forge))


def test_a_driver_that_has_lost_its_lease_may_read_and_not_write(open_forge, hosted):
    async def lost():
        raise LeaseLost

    hosted.maintainer.open_issue("Mine")
    stale = open_forge(fence=lost)

    assert stale.issue(1).title == "Mine"
    with pytest.raises(LeaseLost):
        stale.create_issue("Twice", "")
    assert len(hosted.issues()) == 1
