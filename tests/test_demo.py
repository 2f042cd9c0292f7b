import subprocess
import sys
from pathlib import Path


def test_the_demo_builds_a_program_that_works_for_someone_with_no_git_identity(project):
    Path(project.env["HOME"], ".gitconfig").unlink()
    sample = project.scratch / "sample"

    outcome = project.depute("demo", str(sample), "--json")

    assert "scripted" in outcome.stderr
    assert outcome.json["verified"] is True
    assert outcome.attempts == {"TASK-01": 1, "TASK-02": 2, "TASK-03": 1, "TASK-04": 1}
    assert [decision["by"] for decision in outcome.json["decisions"]] == ["auto"]
    assert "999 != 1000" in (sample / ".depute/works/WORK-01/TASK-02_result.md").read_text()

    project.cwd = sample
    project.depute("merge", "WORK-01")
    printed = subprocess.check_output([sys.executable, "settle.py", "trip.csv"], cwd=sample, text=True)
    assert printed == "red gets back 27.66\nblue owes 8.83\ngreen owes 18.83\n"


def test_the_demo_refuses_a_folder_that_holds_something(project):
    project.write({"mine.txt": "keep"})
    assert "not an empty folder" in project.depute("demo", str(project.root), expect=2).stderr
    assert {path.name for path in project.root.iterdir()} == {".git", "mine.txt"}
