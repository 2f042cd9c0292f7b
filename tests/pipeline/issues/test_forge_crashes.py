"""The driver is killed just before and just after each write to the forge, over and over in one work."""

import signal
from functools import partial

from depute.testing import Result, turns

from support.issues import CONFIRMED, SHOWS_THE_FILE, first_on
from support.launching import crash


def survive(project, seen, *args):
    seen.touch()
    for _ in range(100):
        process = project.start(*args, before=partial(crash.around_forge_writes, str(seen)))
        if (code := process.wait()) != -signal.SIGKILL:
            assert code == 0, process.stderr
            return seen.read_text()
    raise AssertionError("it never finished")


@first_on("github")
def test_no_second_pull_request_or_comment(host, project, tmp_path):
    hosted = host(f"require_ci = false\n{SHOWS_THE_FILE}")
    hosted.maintainer.open_issue("Add a", "Write a.txt.")

    kills = survive(project, tmp_path / "kills", "work-on", "1", "--auto", "--quick", "--merge")

    assert all(write in kills for write in ("after push", "/pulls b", "/comments b", "/merge", "/labels", "PATCH"))
    assert ([pull.state for pull in hosted.pulls()], hosted.issue(1).state) == (["merged"], "closed")
    assert (len(hosted.comments(1)), len(hosted.comments(2)), hosted.issue(1).labels) == (1, 1, {"depute:merged"})


@first_on("github")
def test_no_second_sub_issue(host, project, tmp_path):
    parts = [{"title": f"Add {name}", "body": f"Write {name}.txt."} for name in "ab"]
    hosted = host(investigator=turns(Result(**CONFIRMED.fields, sub_issues=parts)))
    hosted.maintainer.open_issue("Add both")

    assert survive(project, tmp_path / "kills", "work-on", "1", "--auto").count('/issues b\'{"title"') == 4
    assert (len(hosted.issues()), hosted.sub_issues(1), len(hosted.comments(1))) == (3, [2, 3], 1)
