"""A change that holds a secret."""

import signal
import threading

import pytest

from depute.testing import Failure, turns

from support.agents import agent
from support.leaks import SECRET, objects, stored, told
from support.project import CHECKS, STARTER, wait_for
from support.roles import BUILT, bash, quick, task, team, write

COPYING = f'{CHECKS}[workspace]\ncopy = [".env"]\n'
FILES = {**STARTER, ".gitignore": ".env\n", ".env": f"DEBUG=true\nAPI_KEY={SECRET}\n", "notes.txt": "Notes\n"}
SAVED = "refs/depute/WORK-01/TASK-01/attempt-1"
NOTE = "[secret removed by depute: API_KEY in .env]"
CARELESS = bash("cp .env .env.example; echo mine > part-1.txt")


def by_attempt(*scripts):
    return lambda request: scripts[min(request.attempt, len(scripts)) - 1](request)


def test_it_is_refused_until_the_builder_has_replaced_the_note_and_the_rest_is_saved(project, model):
    mends = turns(write(".env.example", "API_KEY=\n"), BUILT)
    project.prepare(team(builder=by_attempt(turns(CARELESS, BUILT), turns(BUILT), mends)), FILES, COPYING)

    assert project.auto(*quick()).attempts == {"TASK-01": 3}

    assert project.show(".env.example", SAVED) == f"DEBUG=true\nAPI_KEY={NOTE}"
    assert (project.show(".env.example"), project.show("part-1.txt")) == ("API_KEY=", "mine")
    assert model.seen("builder")[-1].messages[0].count("holds a secret, in .env.example (API_KEY in .env)") == 2
    assert SECRET not in stored(project) + told(project)


def test_no_kind_of_file_takes_it_into_the_object_store(project, model):
    ways = """. ./.env; echo $API_KEY >> notes.txt; touch "log-$API_KEY"; ln -s $API_KEY link
        printf '\\0\\377%s' $API_KEY > binary; iconv -t UTF-16 .env > wide; printf $API_KEY | base64 > encoded
        rm greeting.txt; mkdir greeting.txt; cp .env greeting.txt/inside; git init -q nested; cp .env nested/copy
        (head -c 16777210 /dev/zero; printf $API_KEY) > large; iconv -t UTF-32 .env > wider
        cp .env "a b.sh"; chmod +x "a b.sh"
    """
    project.prepare(team(builder=turns(bash(ways), BUILT)), FILES, f"{COPYING}[limits]\nattempts = 1")

    project.auto(*quick(), expect=1)

    noted = project.git("grep", "-l", "secret removed", SAVED).replace(f"{SAVED}:", "").splitlines()
    assert noted == ["a b.sh", "binary", "encoded", "greeting.txt/inside", "large", "nested/copy", "notes.txt", "wider"]
    assert {f"log-{NOTE}", "link", "wide"} < project.files(SAVED)
    assert project.git("ls-tree", SAVED, "a b.sh").startswith("100755")
    assert SECRET not in stored(project)


@pytest.mark.parametrize("ending", ["interrupted", "cancelled", "failed"])
def test_an_attempt_that_does_not_finish_is_saved_without_it_and_gc_stores_none(project, ending):
    is_held, may_go_on = threading.Event(), threading.Event()

    def builder(request):
        if request.turn == 0:
            return bash("echo $DEPLOY_TOKEN mine > part-1.txt")
        is_held.set()
        may_go_on.wait(60)
        return Failure(400) if ending == "failed" else BUILT

    project.prepare(team(builder=builder), settings=f'{CHECKS}[workspace.env]\nDEPLOY_TOKEN = "${{DEPLOY_TOKEN}}"')
    project.env["DEPLOY_TOKEN"] = SECRET
    process = project.start("work", "Add the parts.", "--auto", *quick())
    wait_for(is_held.is_set)
    if ending == "interrupted":
        process.signal(signal.SIGINT)
    elif ending == "cancelled":
        project.depute("cancel", "WORK-01")
    else:
        may_go_on.set()
    process.wait()
    may_go_on.set()
    del project.env["DEPLOY_TOKEN"]
    project.depute("gc")

    assert project.show("part-1.txt", SAVED) == "[secret removed by depute: DEPLOY_TOKEN] mine"
    assert SECRET not in stored(project)


def test_a_value_that_the_base_has_is_neither_masked_nor_refused(project, model):
    files = FILES | {"notes.txt": f"The key for tests is {SECRET}.\n"}
    project.prepare(team(builder=turns(bash("cat notes.txt | tee part-1.txt"), BUILT)), files, COPYING)
    project.auto(*quick())
    assert SECRET in project.show("part-1.txt") and SECRET in model.seen("builder")[-1].outputs[0]


def test_a_secret_that_the_model_itself_writes_is_refused_too_and_is_not_journalled(project, model):
    builder = turns(write("part-1.txt", f"KEY = {SECRET}"), BUILT)
    project.prepare(team(builder=builder), FILES, f"{COPYING}[limits]\nattempts = 1")
    project.auto(*quick(), expect=1)
    assert project.show("part-1.txt", SAVED) == f"KEY = {NOTE}"
    assert SECRET not in stored(project) + told(project)


@pytest.mark.parametrize(
    ("hook", "script", "place"),
    [
        ("pre-commit", "cp .env made; git add made", "made"),
        ("pre-commit", "grep -q KEY notes.txt || { cat .env >> notes.txt; false; }", "notes.txt"),
        ("commit-msg", "cat .env >> $1", "the message"),
    ],
)
@pytest.mark.sandbox
def test_a_commit_to_which_a_hook_adds_one_is_refused(project, model, hook, script, place):
    project.prepare(team(), FILES, f'sandbox = "required"\n{COPYING}[limits]\nattempts = 2')
    project.hook(hook, script)
    project.auto(*quick(), expect=1)
    assert f"a hook put a secret in {place} (API_KEY in .env)" in model.seen("builder")[-1].messages[0]
    assert SECRET not in stored(project)


def test_a_persons_own_fix_is_refused_before_it_is_stored(project):
    project.prepare(team(builder=turns(BUILT)), FILES, f"{COPYING}[limits]\nattempts = 1")
    project.auto(*quick(), expect=1)
    project.write({"part-1.txt": SECRET})
    refused = project.depute("retry", "WORK-01", "TASK-01", "--from", ".", expect=2)
    assert "part-1.txt (API_KEY in .env)" in refused.stderr
    assert SECRET not in objects(project)


def test_the_caller_of_an_isolated_agent_is_told_what_was_taken_out(project):
    files = FILES | agent("solo", "Bash", isolation="worktree")
    project.prepare({"solo": turns(CARELESS, "Done.")}, files, COPYING)
    assert ".env.example (API_KEY in .env)" in project.depute("run", "solo", "Go.", "--json").stdout
    assert project.show("part-1.txt", "refs/depute/RUN-01/T-1") == "mine"
    assert SECRET not in stored(project)


def test_dotenv_is_not_copied_unless_the_settings_name_it(project, model):
    files = {".gitignore": ".env\n", ".env": "A=1\n", "Makefile": "test:\n\ttrue\n"}
    project.prepare(team(builder=turns(bash("ls -A; touch part-1.txt"), BUILT)), files, "[checks]")
    project.auto(*quick())
    assert ".env" not in model.seen("builder")[-1].outputs[0].split()


def test_what_is_saved_apart_from_the_commit_has_no_secret_either(project, model):
    library = project.scratch / "library"
    project.git("init", "-q", str(library))
    (library / "lib.txt").write_text("Old\n")
    for command in (["add", "-A"], ["commit", "-qm", "Start"]):
        project.git("-C", str(library), *command)
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("submodule", "add", "-q", str(library), "vendor")
    builder = turns(bash("cat .env >> vendor/lib.txt; cp .env local.cfg; touch part-1.txt"), BUILT)
    script = team(task(1, files=["part-1.txt", "local.cfg"]), builder=builder)
    project.prepare(script, FILES | {".gitignore": ".env\n*.cfg\n"}, f"{COPYING}[limits]\nattempts = 1")

    project.auto(expect=4)

    assert [NOTE in project.show(path, f"{SAVED}-left-out") for path in ("local.cfg", "vendor/lib.txt")] == [True] * 2
    assert SECRET not in stored(project)
