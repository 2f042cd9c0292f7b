import signal

from depute.testing import turns

from support.issues import SHOWS_THE_FILE, builder, first_on, read
from support.manual import example, follow
from support.project import wait_for
from support.roles import BUILT, ask, write


def states(outcome):
    return {row["issue"]: row["state"] for row in outcome.json["issues"]}


@first_on("github")
def test_issues_with_dependencies_and_shared_files_are_all_merged_on_a_green_base(host, project, model, pytestconfig):
    hosted, many = host(), pytestconfig.getoption("issues")
    for number in range(1, many + 1):
        needs = f"Depends on #{number + 1}." * (number % 4 == 1)
        shared = f"Write shared-{number % 2}.txt." * (number % 4 in (0, 3))
        hosted.maintainer.open_issue(f"Part {number}", f"Write part-{number}.txt. {shared}\n\n{needs}", ["ready"])
    in_order = "for n in 1 5 9 13 17; do test ! -f part-$n.txt -o -f part-$((n + 1)).txt || exit; done"

    with hosted.ci(in_order) as tested:
        process = project.start("orchestrate", "--label", "ready", "--auto", "--merge")
        assert process.wait(1200) == 0, process.stderr

    assert [issue.state for issue in hosted.issues()] == ["closed"] * many
    assert (len(read(hosted, "shared-0.txt").splitlines()), all(tested.values())) == (many // 4, True)
    assert {request.task for request in model.seen("builder")} == {"TASK-01"}
    project.git("fetch", hosted.maintainer.git_url(), "main")
    merges = project.git("rev-list", "--first-parent", "main..FETCH_HEAD").split()
    assert len(merges) == many
    for merge in merges:
        head, *trees = project.git("rev-parse", f"{merge}^2", f"{merge}^{{tree}}", f"{merge}^2^{{tree}}").split()
        assert (tested[head], trees[0]) == (True, trees[1])
    assert process.stdout.count("  done  merged as ") == many


@first_on("github")
def test_stuck_issue_holds_up_only_its_dependents_and_a_cycle_is_named(host, project):
    def unsure(request):
        asking = turns(ask(irreversible=True), write("a.txt", "a"), BUILT)
        return (asking if "Write a.txt" in request.messages[0] else builder)(request)

    hosted = host("require_ci = false", builder=unsure)
    bodies = ["Write a.txt.", "Write b.txt. Depends on #1", "Write c.txt.", "Depends on #5", "Blocked by #4"]
    for body in bodies:
        hosted.maintainer.open_issue("Part", body)

    stuck = project.depute("orchestrate", *"12345", "--auto", "--merge", "--json", expect=3)
    assert states(stuck) == {1: "waiting", 2: "blocked", 3: "done", 4: "blocked", 5: "blocked"}
    assert stuck.json["issues"][3]["outcome"] == "in a cycle: #4 -> #5 -> #4"
    hosted.maintainer.comment(1, "/depute answer 2")

    ended = project.depute("resume", "RUN-01", "--json", expect=1)
    assert states(ended) == {1: "done", 2: "done", 3: "done", 4: "blocked", 5: "blocked"}


@first_on("github")
def test_one_budget_holds_for_all_the_issues(host, project, model):
    hosted = host(f"require_ci = false\n[limits]\nrequests = 7\n{SHOWS_THE_FILE}")
    for name in "ab":
        hosted.maintainer.open_issue("Part", f"Write {name}.txt.")

    spent = project.depute("orchestrate", "1", "2", "--auto", "--quick", "--json", expect=3)
    assert (spent.gates, len(model.requests) <= 7) == (["budget"], True)

    done = project.depute("approve", "RUN-01", "--json")
    assert (states(done), 10 <= done.json["usage"]["requests"] <= 14) == ({1: "done", 2: "done"}, True)


@first_on("github")
def test_watch_takes_newly_labelled_issues_and_hears_answers(host, project):
    hosted = host("require_ci = false\nwatch_interval = 0.3")
    process = project.start("orchestrate", "--label", "ready", "--watch", "--merge")
    wait_for(lambda: "builder" in process.stderr)
    hosted.maintainer.open_issue("Add a", "Write a.txt.", ["ready"])

    for gate in ("G-1", "G-2"):
        wait_for(lambda gate=gate: any(f"approve {gate}" in comment.body for comment in hosted.comments(1)))
        hosted.maintainer.comment(1, "/depute approve")
    wait_for(lambda: hosted.issue(1).state == "closed")
    process.signal(signal.SIGINT)

    assert process.wait() == 3


@first_on("github")
def test_the_manuals_examples_run_as_written(host, project):
    hosted = host("require_ci = false")
    for number in range(1, 14):
        hosted.maintainer.open_issue(f"Part {number}", f"Write {number}.txt.", ["ready"] * (number == 13))
    gated, *rest = example("issues", "work-on").splitlines()

    follow(project, gated)
    project.depute("approve", "WORK-01", expect=3)
    project.depute("approve", "WORK-01")
    follow(project, "\n".join(rest))

    assert [issue.number for issue in hosted.issues() if issue.state == "closed"] == [12, 13]
