from depute.testing import turns

from support.roles import BUILT, bash, team, write

ONE_ATTEMPT = "[limits]\nattempts = 1\n"


def test_builder_cannot_change_the_checks_or_lean_on_ignored_files(project):
    builder = turns(bash("echo > depute.toml; touch needy.txt local.cfg"), BUILT)
    settings = f'{ONE_ATTEMPT}[checks]\ntest = "test ! -f needy.txt -o -f local.cfg"'
    project.prepare(team(builder=builder), {".gitignore": "*.cfg\n"}, settings)

    assert 'the check "test" failed' in project.auto("--quick", expect=1).json["reason"]


def test_paths_and_when_choose_the_checks_and_each_runs_once_for_a_tree(project, model, tmp_path):
    def noting(name):
        return f"test ! -f api/new.py || echo {name} >> {tmp_path}/ran"

    settings = f"""[checks]
        slow = {{ run = "{noting("slow")}", when = "land" }}
        api = {{ run = "{noting("api")}", paths = ["api/**"] }}
        web = {{ run = "{noting("web")}", paths = ["web"] }}
    """
    project.prepare(team(builder=turns(write("api/new.py"), BUILT)), settings=settings)

    project.auto("--quick", "--verify", "test -f api/new.py")

    assert (tmp_path / "ran").read_text().split() == ["api", "slow"]
    assert "echo slow" not in model.seen("verifier")[0].messages[0]


def test_check_that_hangs_is_ended_and_counts_as_red(project):
    settings = f'{ONE_ATTEMPT}[checks]\ntest = {{ run = "test ! -f part-1.txt || sleep 600", timeout = 1 }}'
    project.prepare(team(), settings=settings)

    assert "timed out after" in project.auto("--quick", expect=1).json["reason"]


def test_builder_that_changes_nothing_needs_a_check_to_show_that_the_task_was_done(project):
    project.prepare(team(builder=turns(BUILT)), settings=ONE_ATTEMPT)

    done = project.auto("--quick", "--verify", "test -f greeting.txt", expect=4)
    failed = project.auto("--quick", "--no-checks", expect=1)

    assert (done.tasks, done.json["tasks"][0]["commit"], project.commits()) == ({"TASK-01": "done"}, "", 0)
    assert (failed.json["id"], "nothing was changed" in failed.json["reason"]) == ("WORK-02", True)


def test_setup_that_fails_pauses_before_any_token_and_is_not_remembered(project, model, tmp_path):
    # It fails twice in the worktree for checks before the other fails at all, so the base's first result is in.
    setup = f"""
        test -f {tmp_path}/online && exit
        tries={tmp_path}/tries
        case $PWD in */check-?) echo >> $tries;; *) until test $(wc -l < $tries) -ge 2; do :; done;; esac
        echo No network; exit 1
    """
    (tmp_path / "tries").touch()
    project.prepare(team(), settings=f"[checks]\nold = 'false'\nnew = 'true'\n[workspace]\nsetup = '''{setup}'''")

    assert "No network" in project.auto("--quick", "--verify", "test -f part-1.txt", expect=3).json["reason"]
    assert model.requests == []
    (tmp_path / "online").touch()

    assert project.depute("resume", "WORK-01", "--json", expect=4).attempts == {"TASK-01": 1}
