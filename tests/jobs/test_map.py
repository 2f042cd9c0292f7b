import csv
import json
from pathlib import Path

import pytest

from depute.testing import Failure, ToolCall

from support.agents import agent
from support.project import wait_for


def test_each_row_gets_a_thread_and_model_text_stays_text_in_the_results(project):
    replies = {"a": "=HYPERLINK(1)", "b": 'two\nlines, "quoted"', "c": "-5"}
    files = agent("worker") | {"in.csv": "name;result\na;1\nb;2\nc;@3\n"}
    project.prepare({"worker": lambda request: replies[request.messages[0]]}, files)

    outcome = project.depute("map", "worker", "in.csv", "--task", "{name}", "--json").json

    assert outcome["rows"] == {"total": 3, "done": 3, "failed": 0}
    with Path(outcome["results_file"]).open(encoding="utf-8-sig", newline="") as file:
        assert [row[:4] for row in csv.reader(file)] == [
            ["name", "result", "state", "depute_result"],
            ["a", "1", "done", "'=HYPERLINK(1)"],
            ["b", "2", "done", 'two\nlines, "quoted"'],
            ["c", "'@3", "done", "-5"],
        ]
    assert project.git("status", "--porcelain") == ""


def test_a_resume_redoes_only_the_rows_that_failed(project):
    def worker(request):
        return ToolCall("Read", file_path="x") if request.messages[0] == "bad" else "Fine."

    project.prepare({"worker": worker}, agent("worker", maxTurns=1) | {"in.txt": "same\nbad\nsame\n"})
    failed = project.depute("map", "worker", "in.txt", "--task", "{line}", "--out", "out.jsonl", "--json", expect=1)
    assert "Row 2" in failed.json["reason"]
    project.model.script = {"worker": lambda _: "Mended."}

    project.depute("resume", "RUN-01")

    assert len(project.model.requests) == 4
    results = [json.loads(line) for line in (project.root / "out.jsonl").read_text().splitlines()]
    assert [(row["input"]["line"], row["result"]) for row in results] == [
        ("same", "Fine."),
        ("bad", "Mended."),
        ("same", "Fine."),
    ]
    assert (
        "already exists"
        in project.depute("map", "worker", "in.txt", "--task", "{line}", "--out", "out.jsonl", expect=2).stderr
    )


def test_a_killed_map_goes_on_with_the_rows_that_it_started_with(project):
    files = agent("worker") | {"in.txt": "\n".join(map(str, range(60)))}
    project.prepare({"worker": lambda request: request.messages[0]}, files, "[limits]\nthreads = 2\n")
    project.model.latency = 0.02
    driver = project.start("map", "worker", "in.txt", "--task", "{line}")
    wait_for(lambda: len(project.model.requests) >= 10)
    driver.kill()
    (project.root / "in.txt").unlink()

    results = Path(project.depute("resume", "RUN-01", "--json").json["results_file"]).read_text().splitlines()

    assert [json.loads(line)["result"] for line in results] == list(map(str, range(60)))
    assert len(project.model.requests) <= 60 + 2


def test_results_that_could_not_be_written_are_found_before_any_request(project):
    project.prepare({"worker": lambda _: "Fine."}, agent("worker") | {"in.txt": "a\n"})
    refused = project.depute("map", "worker", "in.txt", "--task", "{line}", "--out", "in.txt/out.csv", expect=2)
    assert "--out" in refused.stderr
    assert not project.model.requests


def test_a_map_says_how_it_read_its_file(project):
    project.prepare({"worker": lambda _: "Fine."}, agent("worker") | {"in.csv": "a,1\nb,2\n"})
    command = "map", "worker", "in.csv", "--task", "Do {row}"
    assert "--no-header" in project.depute(*command, expect=2).stderr
    said = project.depute(*command, "--no-header", "--separator", ",").stderr
    assert 'in.csv has 2 rows. The first job: Do {"1": "a", "2": "1"}' in said


def test_a_row_that_the_provider_refuses_fails_alone(project):
    def worker(request):
        return Failure(400, "Not this one.") if request.messages[0] == "b" else "Fine."

    project.prepare({"worker": worker}, agent("worker") | {"in.txt": "a\nb\nc\n"})

    outcome = project.depute("map", "worker", "in.txt", "--task", "{line}", "--json", expect=1).json

    assert outcome["rows"] == {"total": 3, "done": 2, "failed": 1}
    assert "Row 2" in outcome["reason"] and "refused the request" in outcome["reason"]


def with_a_failed_row(project, *options):
    """Returns the file of results. A resume then mends the row."""

    def worker(request):
        return ToolCall("Read", file_path="x") if request.messages[0] == "bad" else 'Fine,\n"really".'

    project.prepare({"worker": worker}, agent("worker", maxTurns=1) | {"in.csv": "name\ngood\nbad\n"})
    outcome = project.depute("map", "worker", "in.csv", "--task", "{name}", *options, "--json", expect=1)
    project.model.script = {"worker": lambda _: "Mended."}
    return Path(outcome.json["results_file"])


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ((), lambda data: data.replace(b"Fine", b"Wrong")),
        (("--out", "out.csv"), lambda data: data.replace(b"thread\r\n", b"thread,mine\r\n")),
        (("--out", "out.csv"), lambda data: data.replace(b",", b";")),
        (("--out", "out.csv"), lambda data: data.decode().encode("utf-16")),
        (("--out", "out.jsonl"), lambda data: data + b'{"mine": 1}\n'),
        (("--out", "out.jsonl"), lambda data: data.partition(b"\n")[0]),
    ],
    ids=["cell", "column", "semicolons", "utf-16", "row added", "row deleted"],
)
def test_results_that_a_person_has_edited_stay_and_new_ones_go_beside_them(project, options, change):
    path = with_a_failed_row(project, *options)
    path.write_bytes(mine := change(path.read_bytes()))

    outcome = project.depute("resume", "RUN-01", "--json").json
    project.depute("resume", "RUN-01")

    beside = path.with_stem(f"{path.stem}.new")
    assert (path.read_bytes(), outcome["results_file"]) == (mine, str(beside))
    assert "Mended." in beside.read_text() and str(beside) in " ".join(outcome["notes"])
    assert list(path.parent.glob("*.new*")) == [beside]


def test_results_that_were_only_saved_again_are_brought_up_to_date_and_are_private(project):
    path = with_a_failed_row(project)
    path.write_text(path.read_text(encoding="utf-8-sig").rstrip())

    outcome = project.depute("resume", "RUN-01", "--json").json

    assert (outcome["results_file"], outcome["notes"], "Mended." in path.read_text()) == (str(path), [], True)
    assert (path.stat().st_mode & 0o777, path.parents[1].stat().st_mode & 0o777) == (0o600, 0o700)


def test_file_that_appears_at_out_during_the_run_is_not_overwritten(project):
    def worker(_):
        project.write({"out.csv": "mine\n"})
        return "Fine."

    project.prepare({"worker": worker}, agent("worker") | {"in.txt": "a\n"})

    outcome = project.depute("map", "worker", "in.txt", "--task", "{line}", "--out", "out.csv", "--json").json

    assert ((project.root / "out.csv").read_text(), Path(outcome["results_file"]).name) == ("mine\n", "out.new.csv")
