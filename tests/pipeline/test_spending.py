"""A work spends in proportion: on roles, on what they have to find out, on models and on installs."""

import re
import threading

import pytest

from depute.testing import Result, ToolCall, turns

from support.project import CHECKS
from support.roles import BUILT, ask, bash, finding, findings, pass_all, requirement, task, team, write

pytestmark = pytest.mark.thorough

SMALL = Result(**requirement(["AC-1"]).fields, task=task(1), found="IT-IS-IN-GREETING", assumptions="One line will do.")
BREAKS = turns(write("greeting.txt", "bye\n"), Result(what="SAID-BYE", why="It is polite."))


def roles_run(model):
    return [each.model for each in model.requests if each.turn == 0]


def test_a_small_request_has_both_gates_no_planner_and_one_reviewer(project, model):
    builder = turns([write("part-1.txt"), write("a.sh", "true\n")], BUILT)
    project.prepare(
        team(task(1), specifier=turns(bash("git log --oneline"), SMALL), builder=builder, reviewer=turns(findings()))
    )
    assert "Assumed: One line will do." in project.depute("work", "Add a part.", expect=3).stdout
    assert project.depute("approve", "WORK-01", "--json", expect=3).gates == ["plan"]
    project.depute("approve", "WORK-01")

    assert roles_run(model) == ["specifier", "builder", "verifier", "reviewer"]
    assert "./: depute.toml greeting.txt" in model.seen("specifier")[0].text
    assert "By hand" in model.seen("specifier")[1].outputs[0]
    assert "Domain: correctness and security" in model.seen("reviewer")[0].text
    assert ["IT-IS-IN" in model.seen(role)[0].text for role in ("builder", "verifier")] == [True, False]


@pytest.mark.parametrize("how", ["rejected", "edited"])
def test_the_planner_takes_over_when_the_specifiers_task_no_longer_fits(project, model, how):
    project.prepare(team(task(1), specifier=turns(SMALL)))
    project.depute("work", "Add a part.", expect=3)
    if how == "edited":
        project.document("Requirement.md").write_text("# Add\n\n- AC-1: Something else.\n")
    project.depute("approve", "WORK-01", expect=3)
    if how == "rejected":
        project.depute("reject", "WORK-01", "--note", "Split it.", expect=3)
    project.depute("approve", "WORK-01")
    assert ["IT-IS-IN-GREETING" in each.text for each in model.seen("planner")] == [True]


@pytest.mark.parametrize(("path", "reviewers"), [("docs/guide.md", 0), ("AGENTS.md", 1)])
def test_prose_gets_no_reviewer_unless_agents_obey_it(project, model, path, reviewers):
    prose = task(1, kind="prose", files=[path], verify=[], judged=["AC-1"])
    project.prepare(team(prose, builder=turns(write(path, "Words.\n"), BUILT), reviewer=turns(findings())))
    project.auto()
    assert (len(model.seen("reviewer")), len(model.seen("verifier"))) == (reviewers, 1)


def test_a_refused_attempt_goes_to_the_stronger_model_with_its_handoff_and_diff(project, model):
    mends = turns(bash("git checkout HEAD greeting.txt; touch part-1.txt"), BUILT)
    project.prepare(team(task(1), builder=BREAKS, strong=mends))
    toml = (project.root / "depute.toml").read_text()
    project.commit(
        {
            "depute.toml": toml.replace(
                'model = "scripted:builder"', 'model = "scripted:builder"\nescalate = "scripted:strong"'
            )
        }
    )

    done = project.auto()

    assert (done.attempts, done.json["usage_by_model"]["scripted:strong"]["requests"]) == ({"TASK-01": 2}, 2)
    assert all(said in model.seen("strong")[0].text for said in ("SAID-BYE", "+bye"))
    assert "scripted:strong: 2 requests" in project.depute("status", "WORK-01").stdout


def test_roles_are_told_what_a_merged_work_recorded_about_the_same_files(project, model):
    careful = turns(ask(), write("part-1.txt", "1\n"), Result(**BUILT.fields, caution="MIND-THE-GAP"))
    project.prepare(team(task(1), builder=careful, reviewer=turns(findings(finding("low", "STILL-OPEN")))))
    project.auto()
    second = team(task(2, files=["part-1.txt", "part-2.txt"]), task(3), reviewer=turns(findings()))

    told = []
    for _ in range(2):
        model.script, model.requests[:] = second, []
        project.auto()
        told.append(
            [
                sum(note in model.seen("builder", name)[0].text for note in ("MIND-THE", "STILL-OPEN", "Which store"))
                for name in ("TASK-02", "TASK-03")
            ]
        )
        project.depute("merge", "WORK-01", "--squash")
    assert told == [[0, 0], [3, 0]]


def each(project, table, *options, expect=0):
    (project.scratch / "rows.csv").write_bytes(table.encode())
    return project.depute(
        "work", "Make {Name}", "--each", str(project.scratch / "rows.csv"), "--json", *options, expect=expect
    )


def test_each_row_is_a_task_and_its_value_stays_text_in_its_command(project, model):
    def builder(request):
        return turns(write(re.search(r"## The task: Make (.*)", request.text)[1]), BUILT)(request)

    project.prepare({"builder": builder, "verifier": pass_all})
    table = "\ufeffThe files\r\nname;size\r\nplain;1\r\n\r\nit's $(touch x) y;2\r\n"
    done = each(project, table, "--verify", 'test -n "${HOME}" && test -f {name}', "--verify", "test ! -e x")

    assert [row["state"] for row in done.json["criteria"]] == ["proven", "proven"]
    assert "it's $(touch x) y" in project.files()


@pytest.mark.parametrize(
    ("table", "command", "said"),
    [
        ("name\na\na\n", "ls {name}", "rows.csv:3"),
        ("name\n$(b)\n", 'ls "{name}"', "between the quotes"),
        ("name\n--help\n", "ls {name}", "looks like an option"),
        ("name\na\n", "ls {nmae}", "nmae"),
        ("name\n" + "".join(f"{n}\n" for n in range(501)), "ls {name}", "at most 500"),
    ],
    ids=range(5),
)
def test_rows_that_cannot_be_tasks_are_refused(project, table, command, said):
    project.prepare(team(task(1)))
    assert said in each(project, table, "--verify", command, expect=2).stderr


def counting(project, setup="mkdir -p made; touch made/tool", more=""):
    return f'{CHECKS}{project.sharing}setup = "{setup}; echo $PWD >> {project.shared}/setups"\n{more}'


def setups(project):
    return [line.rpartition("/")[2].partition("-")[0] for line in (project.shared / "setups").read_text().split()]


def test_the_next_work_and_the_merge_install_nothing_until_gc(project, model):
    project.prepare(team(task(1)), settings=counting(project))
    project.auto()
    project.commit({"mine.txt": ""})
    project.depute("merge", "WORK-01")
    model.script = team(task(2))
    project.auto()
    assert sorted(setups(project)) == ["agent", "check"]

    assert len(project.depute("gc", "--json").json["removed"]) == 2
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_nothing_is_kept_warm_beyond_the_limit(project):
    project.prepare(team(task(1)), settings=counting(project, more="[limits]\nwarm_megabytes = 0"))
    project.auto()
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_an_install_that_a_works_test_has_altered_does_not_reach_the_next_work(project, model):
    project.prepare(team(task(1, verify=["test -f part-1.txt && echo x > made/tool"])), settings=counting(project))
    project.auto()
    model.script = team(task(2, verify=["test -f part-2.txt -a ! -s made/tool"]))
    assert project.auto().json["verified"]


def test_setup_that_runs_at_a_builders_first_command_keeps_its_edits_and_adds_nothing_to_them(project, model):
    both_began = threading.Barrier(2)

    def builder(request):
        if request.turn == 0:
            both_began.wait(60)  # So that one of the two has a worktree that is not set up.
        name = f"part-{request.task[-1]}.txt"
        edits = [
            ToolCall("Read", file_path=f"old-{name}"),
            write(f"old-{name}", "mine\n"),
            write(f"new/{name}"),
            write(name),
        ]
        return turns(edits, bash("ls made"), BUILT)(request)

    files = {"greeting.txt": "hello\n", "old-part-1.txt": "", "old-part-2.txt": ""}
    setup = "mkdir -p made; touch made/tool; echo setup | tee -a old-part-?.txt"
    project.prepare(team(task(1), task(2), builder=builder), files, counting(project, setup))
    project.auto()

    assert {each.outputs[-1].strip() for each in model.seen("builder") if each.turn == 2} == {"tool"}
    assert [project.show(f"old-part-{n}.txt") for n in (1, 2)] == ["mine", "mine"]
    assert {name for name in project.files() if "/" in name} == {"new/part-1.txt", "new/part-2.txt"}


def test_a_copy_of_the_project_that_setup_installs_elsewhere_is_renewed(project):
    files = {"greeting.txt": "hello\n", "Makefile": "install:\n\trm -rf ~/copy; mkdir ~/copy; cp *.txt ~/copy\n"}
    project.prepare(
        team(task(1, verify=["test -f ~/copy/part-1.txt"])), files, f'{CHECKS}[workspace]\nsetup = "make install"'
    )
    assert project.auto().attempts == {"TASK-01": 1}


def test_a_slow_setup_says_that_it_is_waited_for(project):
    project.prepare(team(task(1)), settings=f'{CHECKS}[workspace]\nsetup = "sleep 3.5"')
    assert "waiting for setup in agent-" in project.depute("work", "Add a part.", expect=3).stderr


def test_the_subjects_of_bots_are_not_shown_as_the_projects_style(project, model):
    project.prepare(team(task(1)))
    project.git("commit", "--allow-empty", "--message=[bump] all", "--author=ci <1+ci[bot]@example.invalid>")

    project.depute("work", "Add the parts.", expect=3)

    assert "```\nBy hand\n```" in model.seen("specifier")[0].text
