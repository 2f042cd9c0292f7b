"""The keys and values of steps are a stored format. If one changes, a parked run pays for that step again."""

import ast
import shutil
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

import depute
from depute.journal.events import Event
from depute.journal.scope import Scope
from depute.pipeline import step_inputs
from depute.pipeline.review_domains import Domain
from depute.pipeline.state.role_results import Task
from depute.pipeline.tasks.merge_queue import ChecksFailed, Landing, LostTests
from depute.testing import Result, turns
from depute.workspace.branches.branch import Snapshot

from support import parked
from support.agents import agent
from support.roles import BUILT, ask, findings, task, team, write
from support.stored import restore

EVERY_CALL = """
    from pydantic import BaseModel

    class Count(BaseModel):
        n: int

    def double(count: Count, names=()) -> int:
        return 2 * count.n

    async def own(flow, words, times=1):
        return await flow.agent("worker", words * times)

    async def main(flow):
        await flow.parallel(
            flow.agent("worker", "Plain."),
            flow.agent("worker", "Plain."),
            flow.agent("worker", "Count.", result=Count, tools=[double]),
            flow.step(double, Count(n=2), names={"b", "a"}),
            flow.map([{1: "x"}, 2.5], lambda item: own(flow, "Item."), limit=1),
            flow.pipeline(["Staged."], lambda words: own(flow, words)),
            flow.parallel(own(flow, "Own.", times=2)),
            flow.ask("Go on?", ["yes", "no"], recommended=1),
        )
"""


def worker(request):
    return Result(n=1) if request.messages[0] == "Count." else "Done."


def keys_in(project):
    with closing(sqlite3.connect(project.root / ".git" / "depute" / "journal.db")) as journal:
        rows = journal.execute("select name, key from steps union select 'gate', key from gates")
        return sorted(f"{name} {key}" for name, key in rows if name in ("thread", "gate", "step double"))


def test_every_call_of_a_script_has_the_key_that_format_1_gave_it(project):
    project.prepare({"worker": worker}, agent("worker") | {"script.py": textwrap.dedent(EVERY_CALL)})

    project.depute("flow", "script.py", "--auto")

    assert keys_in(project) == (Path(__file__).with_name("format_1") / "script_keys.txt").read_text().splitlines()


def test_a_ruling_and_a_review_have_the_keys_that_format_1_gave_them():
    planned = Task(id="TASK-01", title="Add", description="Add it.", files=["a.py"], criteria=["AC-1"], verify=["true"])
    domain = Domain(name="data", focus="Look.", paths=["*.sql"], words=["migrat"])

    assert Scope.fixed("ruling", step_inputs.of_task(planned), 0, "diff").key == "379924ee73685bc02cd41a288c6fcdd5.1"
    assert Scope.fixed("review", step_inputs.of_domain(domain), "abc", 1).key == "bbf05d402330db0129c442339ec4d221.1"


def test_a_whole_model_cannot_be_part_of_a_key():
    with pytest.raises(TypeError, match="Domain"):
        Scope.fixed("review", Domain(name="data", focus="Look."))


def test_a_stored_union_is_read_by_its_tag_and_never_as_another_member():
    adapter, lost = TypeAdapter(Landing), LostTests(Snapshot("base", "commit", "tree", "patch"), [])
    stored = adapter.dump_python(lost, mode="json")
    untagged = {name: value for name, value in stored.items() if name != "tag"}

    assert stored["tag"] == "tests_lost"
    assert adapter.validate_python(stored) == adapter.validate_python(untagged) == lost
    assert isinstance(adapter.validate_python({"red": stored["thinned"], "checks": []}), ChecksFailed)
    for renamed in ({"tag": "tests_lost", "red": stored["thinned"], "checks": []}, {"fewer": {}, "checks": []}):
        with pytest.raises(ValidationError):
            adapter.validate_python(renamed)


def test_an_events_name_cannot_be_taken_twice():
    with pytest.raises(TypeError, match='already has an event that is stored as "noted"'):
        type("Noted", (Event,), {})


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    """A copy of the source in which stored models have one more field, and each call of `Flow` one more parameter."""
    folder = tmp_path_factory.mktemp("next")
    shutil.copytree(Path(depute.__file__).parent, folder / "depute", ignore=shutil.ignore_patterns("__pycache__"))
    waiting = {"Task", "Domain", "Claim", "Check", "WorkspaceSettings", "CheckResult", "Snapshot", "Flow"}
    for path in folder.rglob("*.py"):
        tree = ast.parse(path.read_text())
        classes = [node for node in tree.body if isinstance(node, ast.ClassDef) and node.name in waiting]
        for node in classes:
            waiting.remove(node.name)
            node.body += ast.parse("added_later: int = 7").body
            for method in [each for each in node.body if isinstance(each, ast.AsyncFunctionDef)]:
                method.args.kwonlyargs.append(ast.arg("added_later"))
                method.args.kw_defaults.append(ast.Constant(7))
        if classes:
            path.write_text(ast.unparse(tree))
    assert not waiting
    return folder


def in_next_release(project, folder, *args):
    env = project.env | {"PYTHONPATH": str(folder)}
    check = "from depute import Flow; from depute.cli import main; assert Flow.added_later; main()"
    done = subprocess.run([sys.executable, "-c", check, *args], cwd=project.root, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.slow
def test_a_parked_script_repeats_nothing_when_flow_gains_a_parameter(project, model, next_release):
    project.prepare({"worker": worker}, agent("worker") | {"script.py": textwrap.dedent(EVERY_CALL)})
    project.depute("flow", "script.py", expect=3)
    paid = len(model.requests)

    in_next_release(project, next_release, "answer", "RUN-01", "yes")

    assert len(model.requests) == paid == 7


@pytest.mark.slow
def test_a_parked_review_repeats_nothing_when_models_gain_a_field(project, model, next_release):
    asking, silent = turns(ask(irreversible=True), findings()), turns(findings())
    builder = turns([write("part-1.txt"), write("part.sh", "true\n" * 100)], BUILT)

    def reviewer(request):
        return (asking if request.domain == "security" else silent)(request)

    project.prepare(team(task(1), builder=builder, reviewer=reviewer))
    project.depute("work", "Add the parts.", "--auto", expect=3)
    paid = len(model.requests)

    in_next_release(project, next_release, "answer", "WORK-01", "1")

    assert [(request.domain, request.turn) for request in model.requests[paid:]] == [("security", 1)]
    assert len(model.seen("reviewer")) == 3


@pytest.mark.slow
def test_a_ruling_is_not_asked_for_again_when_a_task_gains_a_field(project, model, next_release):
    restore(project, Path(__file__).with_name("format_1") / "ruling_given", parked.RULING_AND_DOUBT)

    in_next_release(project, next_release, "answer", "WORK-01", "yes")

    assert [(request.model, request.turn) for request in model.requests] == [("verifier", 1)]
