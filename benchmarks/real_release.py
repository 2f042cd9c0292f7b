"""Replay a real package's change from one release to the next, with its own test suite as the check.

One task first submits its tests without the fix. This exits non-zero unless that attempt is refused by tests that
really fail, and the final files are the newer release's. Only the model's replies are scripted.
"""

import difflib
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scratch import Repository, repository

from depute.testing import Reply, Request, Result, Script, ScriptedModel, ToolCall, turns

PACKAGE, OLDER, NEWER = "cachetools", "5.3.3", "5.4.0"
UNITTEST = "PYTHONPATH=src python -m unittest"
METADATA, METADATA_COPY = "PKG-INFO", "src/cachetools.egg-info/PKG-INFO"

Files = dict[str, str]


@dataclass(frozen=True)
class Task:
    title: str
    files: tuple[str, ...]
    after: tuple[str, ...] = ()
    kind: str = "behaviour"
    verify: tuple[str, ...] = ()


# No task that changes code has commands of its own, so their proof comes from the package's suite.
TASKS = {
    "TASK-01": Task("Add keys.typedmethodkey", ("tests/test_cachedmethod.py", "src/cachetools/keys.py")),
    "TASK-02": Task("Deprecate MRUCache", ("tests/test_mru.py", "src/cachetools/__init__.py")),
    "TASK-03": Task("Deprecate mru_cache", ("tests/test_func.py", "src/cachetools/func.py"), ("TASK-02",)),
    "TASK-04": Task("Document the changes", ("docs/index.rst",), ("TASK-01", "TASK-03"), kind="prose"),
    "TASK-05": Task(
        f"Release {NEWER}",
        ("CHANGELOG.rst", "tox.ini", METADATA, METADATA_COPY),
        ("TASK-04",),
        verify=(f"grep -x 'Version: {NEWER}' {METADATA}",),
    ),
}
HASTY = "TASK-01"
"""The task whose first attempt has only its tests."""
SYMPTOM = "AttributeError: module 'cachetools.keys' has no attribute 'typedmethodkey'"


def download(version: str) -> Files:
    """A source release, from whichever index pip is set up to use."""
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", PACKAGE, "--dest", folder]
        done = subprocess.run([*pip, f"{PACKAGE}=={version}"], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"Cannot download {PACKAGE} {version}:\n{done.stderr}")
        with tarfile.open(next(Path(folder).iterdir())) as archive:
            files = (member for member in archive if member.isfile())
            return {file.name.partition("/")[2]: archive.extractfile(file).read().decode() for file in files}


def edits(path: str, old: str, new: str) -> Iterator[ToolCall]:
    """One Edit for each hunk of the diff."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for hunk in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        old_string, new_string = "".join(before[old_start:old_end]), "".join(after[new_start:new_end])
        yield ToolCall("Edit", file_path=path, old_string=old_string, new_string=new_string)


def changes(path: str, older: Files, newer: Files) -> list[ToolCall]:
    if path == METADATA_COPY:
        return [ToolCall("Bash", command=f"cp {METADATA} {METADATA_COPY}")]
    if path.startswith("tests/"):
        return [ToolCall("Write", file_path=path, content=newer[path])]
    return list(edits(path, older[path], newer[path]))


def criterion_of(task: str) -> str:
    return task.replace("TASK-0", "AC-")


def script(older: Files, newer: Files) -> Script:
    def builder(request: Request) -> Reply:
        task = TASKS[request.task]
        paths = task.files
        if request.task == HASTY:
            paths = paths[:1] if request.attempt == 1 else paths[1:]
        calls = [call for path in paths for call in changes(path, older, newer)]
        return turns(calls, Result(what=f"{task.title}.", why=f"It is part of {NEWER}."))(request)

    def verifier(request: Request) -> Reply:
        met = {"id": criterion_of(request.task), "met": True, "evidence": "This verifier passes anything."}
        return Result(verdict="pass", criteria=[met])

    criteria = [{"id": criterion_of(name), "text": task.title} for name, task in TASKS.items()]
    plan = [
        {"id": name, "title": task.title, "description": task.title, "depends_on": task.after, "files": task.files}
        | {"criteria": [criterion_of(name)], "kind": task.kind, "verify": task.verify}
        for name, task in TASKS.items()
    ]
    return {
        "specifier": turns(Result(title=f"{PACKAGE} {NEWER}", summary="The next release.", criteria=criteria)),
        "planner": turns(Result(design="As the release did it.", tasks=plan)),
        "builder": builder,
        "verifier": verifier,
    }


def expect(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"NOT SO  {claim}")
    print(f"ok  {claim}")


def confirm_refusal(project: Repository, model: ScriptedModel) -> None:
    refusals = [event for event in project.events("WORK-01") if event["type"] == "attempt_refused"]
    refused = [(event["task"], event["attempt"], event["objection"]["kind"]) for event in refusals]
    expect(refused == [(HASTY, 1, "checks")], f"only {HASTY}'s first attempt was refused, by a check: {refused}")
    expect(SYMPTOM in refusals[0]["objection"]["detail"], f"the check printed {SYMPTOM}")
    saved = f"refs/depute/WORK-01/{HASTY}/attempt-1"
    held = project.run("git", "diff", "--name-only", f"{saved}^", saved).split()
    expect(held == [TASKS[HASTY].files[0]], f"that attempt is saved, and changes only its tests: {held}")
    expect(all(request.attempt == 2 for request in model.seen("verifier", HASTY)), "no verifier was asked about it")
    expect(SYMPTOM in model.seen("builder", HASTY)[-1].text, "the next builder was shown the failure")


def confirm_files(project: Repository, newer: Files) -> None:
    project.depute("merge", "WORK-01")
    tracked = set(project.run("git", "ls-files").splitlines()) - {"depute.toml"}
    final = {name: (project.root / name).read_bytes().decode() for name in tracked}
    differing = sorted(name for name in final.keys() | newer.keys() if final.get(name) != newer.get(name))
    expect(not differing, f"the {len(final)} final files equal those of {NEWER}; differing: {differing}")
    ran, *_, verdict = project.run("bash", "-c", f"{UNITTEST} 2>&1").splitlines()[-3:]
    expect(verdict == "OK", f"the suite passes on them: {ran}")


def main() -> None:
    older, newer = download(OLDER), download(NEWER)
    settings = f'[checks]\nsuite = "{UNITTEST}"\n'
    with ScriptedModel(script(older, newer)) as model, repository(model, older, settings) as project:
        status = project.depute("work", f"Bring {PACKAGE} from {OLDER} to {NEWER}.", "--auto")
        print(f"{PACKAGE} {OLDER} to {NEWER}:{project.run('git', 'diff', '--shortstat', 'main', status['branch'])}")
        print(project.run("git", "log", "--reverse", "--oneline", f"main..{status['branch']}"))
        expect(status["verified"], f"the work is done and verified, in {status['usage']['requests']} requests")
        confirm_refusal(project, model)
        confirm_files(project, newer)


if __name__ == "__main__":
    main()
