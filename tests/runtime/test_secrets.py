"""Secrets in threads and scripts."""

import pytest

from depute.testing import ToolCall, turns

from support.agents import agent
from support.leaks import SECRET, stored, told
from support.roles import BUILT, bash, quick, task, team, write

DOTENV = {".gitignore": ".env\n", ".env": f"DEBUG=true\nAPI_KEY={SECRET}\n"}


def run_solo(project, *calls, files=DOTENV):
    """Returns what each call gave."""
    project.prepare({"solo": turns(list(calls), "Done.")}, files | agent("solo", "Read, Write, Edit, Grep, Bash"))
    project.depute("run", "solo", "Go.")
    return project.model.seen("solo")[-1].outputs


def test_a_mask_is_not_written_back_over_the_value_and_other_lines_can_be_changed(project):
    as_read = "DEBUG=false\nAPI_KEY=[masked]\n"
    read, *refused, edited, noted = run_solo(
        project,
        ToolCall("Read", file_path=".env"),
        write(".env", as_read),
        bash(f"cat >.env <<END\n{as_read}END"),
        ToolCall("Edit", file_path=".env", old_string="API_KEY=[masked]", new_string="KEY=[masked]"),
        ToolCall("Edit", file_path=".env", old_string="true", new_string="false"),
        write("notes.md", "The key in .env is shown as [masked]."),
    )
    assert read == "1\tDEBUG=true\n2\tAPI_KEY=[masked]"
    assert [".env holds a secret" in each for each in refused] == [True] * 3
    assert (edited, noted) == ("Edited .env.", "Wrote notes.md.")
    assert (project.root / ".env").read_text() == f"DEBUG=false\nAPI_KEY={SECRET}\n"


def test_no_tool_shows_the_start_of_a_secret_where_it_cuts_its_output(project):
    def cut_at(length):
        return f"printf '%{length - 10}s' ''; printf $API_KEY"

    outputs = run_solo(
        project,
        bash(f". ./.env; ({cut_at(2000)}) > r; ({cut_at(400 - len('g:1:'))}) > g"),
        ToolCall("Read", file_path="r"),
        ToolCall("Grep", pattern="dummy", path="g"),
        bash(f". ./.env; {cut_at(15_000)}; seq 9999"),
        bash(f". ./.env; {cut_at(8_000_000)}; head -c 9000000 /dev/zero | tr '\\0' ' '"),
        bash(". ./.env; printf ${API_KEY:0:10}; sleep 0.2; printf ${API_KEY:10}"),
    )
    assert ["[masked]" in each for each in outputs] == [False, True, True, True, False, True]
    assert SECRET[:8] not in stored(project) + told(project)


SCRIPT = """
import os, pathlib

def fetch() -> str:
    return "Bearer " + os.environ["API_TOKEN"]

def use(header: str, given: str) -> None:
    with pathlib.Path("../used").open("a") as file:
        print(header, given, file=file)

async def main(flow, given: str):
    header = await flow.step(fetch)
    await flow.step(use, header, given)
    await flow.agent("solo", f"Look at {header}.")
    await flow.ask("Go on?")
    await flow.step(use, header, given.upper())
    return header
"""


def test_a_script_gets_its_secrets_back_on_replay_and_the_journal_has_none(project, model):
    project.prepare({"solo": turns("Seen.")}, agent("solo") | {"script.py": SCRIPT})
    project.env["API_TOKEN"] = SECRET
    project.depute("flow", "script.py", f"given={SECRET}", expect=3)
    project.depute("answer", "RUN-01", "yes", "--no-run")

    del project.env["API_TOKEN"]
    assert "no longer set" in project.depute("resume", "RUN-01", expect=1).stderr
    project.env["API_TOKEN"] = SECRET
    done = project.depute("resume", "RUN-01", "--json")

    used = (project.scratch / "used").read_text().splitlines()
    assert used == [f"Bearer {SECRET} {SECRET}", f"Bearer {SECRET} {SECRET.upper()}"]
    assert (done.json["result"], len(model.requests)) == ("Bearer [masked]", 1)
    assert SECRET not in stored(project) + told(project)


@pytest.mark.parametrize(("first", "then"), [({"API_TOKEN": SECRET}, {}), ({}, {"API_TOKEN": SECRET})])
def test_a_parked_work_repeats_nothing_when_the_secrets_change(project, model, first, then):
    project.prepare(team(task(1, description=f"Write part-1.txt for {SECRET}.")))
    env = dict(project.env)
    project.env = env | first
    project.depute("work", f"Add the parts for {SECRET}.", expect=3)
    project.depute("approve", "WORK-01", expect=3)
    project.env = env | then

    assert project.depute("approve", "WORK-01", "--json").json["verified"]

    assert [len(model.seen(role)) for role in ("specifier", "planner")] == [1, 1]
    assert SECRET not in model.seen("builder")[0].text


def test_a_persons_words_are_masked_by_a_process_that_does_not_drive(project):
    project.prepare(team(task(1)), DOTENV | {"greeting.txt": "hello\n"})
    project.depute("work", f"{'Add the parts. ' * 4}{SECRET}", expect=3)
    project.depute("reject", "WORK-01", "--note", f"Use {SECRET}.", "--no-run")
    assert "Use [masked]." in stored(project)
    assert SECRET[:8] not in stored(project) + told(project)


def test_a_verify_command_that_holds_a_secret_is_refused(project):
    project.prepare(team(), DOTENV)
    refused = project.depute("work", "Add the parts.", *quick(SECRET), expect=2)
    assert "--verify holds the value of API_KEY in .env" in refused.stderr


def test_a_password_of_one_word_is_masked_unless_the_journal_needs_that_word(project, model):
    dotenv = "DB_PASSWORD=swordfish\nCI_PASSWORD=criteria\nFTP_PASSWORD=builder\n"
    builder = turns(bash("cat .env; touch part-1.txt"), BUILT)
    project.prepare(team(task(1), builder=builder), DOTENV | {".env": dotenv}, '[workspace]\ncopy = [".env"]')

    assert project.gated().json["verified"]

    assert "DB_PASSWORD=[masked]" in model.seen("builder")[-1].outputs[0]
    assert "swordfish" not in stored(project) + told(project)
