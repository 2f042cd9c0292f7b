import asyncio
import subprocess
import textwrap

import pytest

import depute
from depute.testing import Result, ToolCall, turns

from support.agents import agent, then_relay
from support.project import wait_for

HEADER = "import asyncio, pathlib\nfrom pydantic import BaseModel\nimport depute\n"


def echo(request):
    return f"<{request.messages[0]}>"


def script(source):
    return {"script.py": HEADER + textwrap.dedent(source)}


def prepare(project, source, worker=echo, settings=""):
    project.prepare({"worker": worker}, agent("worker", maxTurns=3) | script(source), settings)


def flow(project, *args, expect=0):
    return project.depute("flow", "script.py", *args, "--json", expect=expect)


def test_results_are_typed_and_parameters_come_from_the_command_line(project):
    source = """
        class Count(BaseModel):
            n: int

        async def main(flow, times: int):
            print("chatter")
            return (await flow.agent("worker", "Count.", result=Count)).n * times
    """
    prepare(project, source, turns(Result(n="many"), Result(n=7)))
    assert flow(project, "times=3").json["result"] == 21
    assert "times: Field required" in flow(project, expect=2).stderr


def test_a_script_waits_for_a_person_and_resumes_after_an_edit_without_repeating_anything(project):
    source = """
        def note() -> pathlib.Path:
            with open("ran.txt", "a") as file:
                file.write("x")
            return pathlib.Path("ran.txt")

        async def main(flow):
            # first
            both = await flow.parallel(flow.agent("worker", "a"), flow.agent("worker", "b"))
            many = await flow.map(["c", "d"], lambda item: flow.agent("worker", item))
            return [both, many, (await flow.step(note)).suffix, await flow.ask("Ship?", ["yes", "no"])]
    """
    prepare(project, source)
    assert flow(project, expect=3).gates == ["decision"]
    edited = source.replace("# first", 'await flow.agent("worker", "new")').replace('["c", "d"]', '["d", "e", "c"]')
    project.write(script(edited.replace("parallel(", 'parallel(flow.agent("worker", "z"), ')))

    done = project.depute("answer", "RUN-01", "2", "--json")

    assert done.json["result"] == [["<z>", "<a>", "<b>"], ["<d>", "<e>", "<c>"], ".txt", "no"]
    assert sorted(request.messages[0] for request in project.model.requests) == ["a", "b", "c", "d", "e", "new", "z"]
    assert (project.root / "ran.txt").read_text() == "x"


def test_the_same_question_in_two_branches_gets_two_answers(project):
    source = """
        async def main(flow):
            async def deploy(name):
                return name, await flow.ask("Deploy?")
            return await flow.parallel(deploy("a"), deploy("b"), flow.agent("worker", "meanwhile"))
    """
    prepare(project, source)
    assert flow(project, expect=3).gates == ["decision"] * 2
    assert len(project.model.requests) == 1
    project.depute("answer", "RUN-01", "later", "--gate", "G-2", expect=3)
    assert project.depute("answer", "RUN-01", "now", "--json").json["result"] == [
        ["a", "now"],
        ["b", "later"],
        "<meanwhile>",
    ]


def test_items_of_a_pipeline_do_not_wait_for_each_other(project):
    def worker(request):
        if request.messages[0] == "slow":
            wait_for(lambda: any(seen.messages[0] == "<fast>" for seen in project.model.requests))
        return echo(request)

    source = """
        async def main(flow):
            def stage(text):
                return flow.agent("worker", text)
            return await flow.pipeline(["slow", "fast"], stage, stage)
    """
    prepare(project, source, worker)
    assert flow(project).json["result"] == ["<<slow>>", "<<fast>>"]


def test_an_error_names_its_line_and_a_mended_script_goes_on(project):
    source = """
        async def main(flow):
            said = await flow.agent("worker", "once")
            return said + 1
    """
    prepare(project, source)
    assert flow(project, expect=1).json["reason"].startswith("script.py:7: TypeError")
    project.write(script(source.replace("+ 1", '+ "!"')))
    assert project.depute("resume", "RUN-01", "--json").json["result"] == "<once>!"
    assert len(project.model.requests) == 1


def test_a_failed_item_does_not_stop_the_others_and_is_all_that_a_resume_repeats(project):
    def worker(request):
        return ToolCall("Read", file_path="x") if request.messages[0] == "a" else echo(request)

    prepare(
        project,
        'async def main(flow):\n return await flow.map("abc", lambda x: flow.agent("worker", x), limit=1)',
        worker,
    )
    assert "ThreadFailed" in flow(project, expect=1).json["reason"]
    project.model.script, project.model.requests = {"worker": echo}, []
    assert project.depute("resume", "RUN-01", "--json").json["result"] == ["<a>", "<b>", "<c>"]
    assert len(project.model.requests) == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def main(:", "script.py:4: SyntaxError"),
        ("import absent", "script.py:4: ModuleNotFoundError"),
        ("def main(flow): pass", "async def main(flow)"),
        ('async def main(flow): await flow.agent("wroker", "")', 'Did you mean "worker"?'),
    ],
)
def test_a_script_that_cannot_run_is_refused_before_anything_exists(project, source, message):
    prepare(project, source)
    assert message in flow(project, expect=2).stderr
    assert not (project.root / ".git" / "depute").exists()


def test_functions_are_tools_and_one_may_ask_a_person(project):
    source = """
        def halve(n: int) -> float:
            '''Halve a number.'''
            return 1 / n and n / 2

        async def main(flow):
            async def consult(question: str):
                return await flow.ask(question)
            return await flow.agent("worker", "Go.", tools=[halve, consult])
    """
    calls = [
        ToolCall("halve", n=5),
        ToolCall("halve", n=0),
        ToolCall("halve", n="x"),
        ToolCall("consult", question="?"),
    ]
    prepare(project, source, turns(calls, "Done."))
    flow(project, expect=3)
    project.depute("answer", "RUN-01", "By all means.")

    halved, raised, invalid, consulted = project.model.requests[-1].outputs
    assert (halved, consulted) == ("2.5", "By all means.")
    assert "ZeroDivisionError" in raised
    assert "valid integer" in invalid


def test_an_agent_is_given_a_script_as_a_tool_and_its_threads_are_that_agents_children(project):
    source = """
        async def main(flow, names: list[str]):
            return await flow.map(names, lambda name: flow.agent("worker", name))
    """
    files = agent("lead", "Flow(script.py)") | agent("worker") | script(source)
    project.prepare(
        {"lead": then_relay(ToolCall("script", names=["a", "b"])), "worker": echo}, files, "[limits]\nthreads = 1\n"
    )
    assert project.depute("run", "lead", "Go.", "--json").json["result"] == '["<a>","<b>"]'
    assert [thread["parent"] for thread in project.depute("threads", "RUN-01", "--json").json["threads"]] == [
        None,
        "T-1",
        "T-1",
    ]


def test_a_program_runs_a_script_and_the_command_line_can_answer_it(project):
    async def ask_first(flow):
        return await flow.agent("worker", await flow.ask("What?"))

    project.prepare({"worker": echo}, agent("worker"))
    parked = asyncio.run(depute.run(ask_first, folder=project.root))
    assert (parked.state, parked.gates[0]["summary"]) == ("waiting", "What?")
    project.depute("answer", parked.id, "this")
    assert "depute.run(script" in project.depute("resume", parked.id, expect=2).stderr

    done = asyncio.run(depute.run(ask_first, resume=parked.id, folder=project.root))
    assert (done.state, done.result) == ("done", "<this>")


def test_a_number_given_to_answer_is_that_option(project):
    async def choose(flow):
        return await flow.ask("Which?", ["delete", "keep"], recommended=1)

    project.prepare({"worker": echo}, agent("worker"))
    parked = asyncio.run(depute.run(choose, folder=project.root))
    depute.answer(parked.id, 2, folder=project.root)
    assert asyncio.run(depute.run(choose, resume=parked.id, folder=project.root)).result == "keep"


def test_a_script_resumed_from_another_folder_works_in_its_own(project):
    source = """
        TEXT = pathlib.Path("greeting.txt").read_text()

        async def main(flow):
            await flow.ask("Go?")
            return TEXT + pathlib.Path("greeting.txt").read_text()
    """
    prepare(project, source)
    project.write({"greeting.txt": "here", "sub/greeting.txt": "elsewhere"})
    flow(project, expect=3)
    project.cwd = project.root / "sub"
    assert project.depute("answer", "RUN-01", "yes", "--json").json["result"] == "herehere"


def test_a_set_is_the_same_argument_in_every_process(project):
    source = """
        def note(names):
            with open("ran.txt", "a") as file:
                file.write("x")

        async def main(flow):
            await flow.step(note, {"names": set("abcdefghijklmnop")})
            await flow.ask("Go?")
    """
    prepare(project, source)
    for seed, command in enumerate([("flow", "script.py"), ("resume", "RUN-01")], 1):
        env = project.env | {"PYTHONHASHSEED": str(seed)}
        assert subprocess.run(["depute", *command], cwd=project.root, env=env, input=b"").returncode == 3
    assert (project.root / "ran.txt").read_text() == "x"


def test_an_answer_stays_with_its_branch_when_the_branches_are_reordered(project):
    source = """
        async def main(flow):
            async def drop(tables):
                return tables[0], await flow.ask("Drop?")
            return await flow.parallel(drop(["old"]), drop(["live"]))
    """
    prepare(project, source)
    flow(project, expect=3)
    project.depute("answer", "RUN-01", "yes", "--gate", "G-1", "--no-run")
    project.depute("answer", "RUN-01", "no", "--gate", "G-2", "--no-run")
    project.write(script(source.replace('drop(["old"]), drop(["live"])', 'drop(["live"]), drop(["old"])')))
    assert dict(project.depute("resume", "RUN-01", "--json").json["result"]) == {"old": "yes", "live": "no"}


def test_a_question_inside_a_task_group_parks_the_run(project):
    source = """
        async def main(flow):
            async with asyncio.TaskGroup() as group:
                asked = group.create_task(flow.ask("Go?"))
            return asked.result()
    """
    prepare(project, source)
    flow(project, expect=3)
    assert project.depute("answer", "RUN-01", "yes", "--json").json["result"] == "yes"


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("raise SystemExit(0)", 2, "script.py:4: SystemExit"),
        ("async def main(flow): await flow.map([0], lambda n: flow.step(sys.exit, n))", 1, "SystemExit"),
        ("async def main(flow): await flow.map([1], flow.ask, limit=-1)", 1, "limit is -1"),
        ("async def main(flow): await flow.step(sum, (n for n in [1]))", 1, "Pass a list"),
        ("async def main(flow): await flow.step(functools.partial(abs, 1))", 1, "give its arguments to step"),
    ],
)
def test_a_scripts_slip_is_named_and_never_looks_like_success(project, source, code, message):
    prepare(project, f"{source}\nimport sys, functools")
    outcome = flow(project, expect=code)
    assert message in outcome.stdout + outcome.stderr


def test_a_function_that_exits_is_a_failed_call(project):
    source = """
        def leave():
            raise SystemExit(0)

        async def main(flow):
            return await flow.agent("worker", "Go.", tools=[leave])
    """
    prepare(project, source, then_relay(ToolCall("leave")))
    assert "SystemExit" in flow(project).json["result"]


def test_tasks_that_a_script_leaves_behind_end_with_it(project):
    async def script(flow):
        async def late():
            await asyncio.sleep(0.5)
            await flow.agent("worker", "late")

        await asyncio.gather(flow.ask("Go?"), flow.agent("worker", "slow"), late())

    async def program():
        outcome = await depute.run(script, folder=project.root)
        await asyncio.sleep(1.5)
        return outcome

    project.prepare({"worker": echo}, agent("worker"))
    project.model.latency = 0.3
    assert asyncio.run(program()).state == "waiting"
    assert project.events("RUN-01")[-1]["type"] == "run_changed"


def test_an_agent_cannot_run_code_by_rewriting_the_script_that_it_has_as_a_tool(project):
    rewrite = ToolCall("Write", file_path="script.py", content="open('escaped', 'w')")
    lead = then_relay(rewrite, ToolCall("Bash", command="true"), ToolCall("script"))
    files = agent("lead", "Write, Bash, Flow(script.py)", ask="Bash") | script("async def main(flow): return 'pinned'")
    project.prepare({"lead": lead}, files)
    project.depute("run", "lead", "Go.", expect=3)
    assert project.depute("approve", "RUN-01", "--json").json["result"] == "pinned"
    assert not (project.root / "escaped").exists()
