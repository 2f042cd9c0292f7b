"""Scripts for well-behaved roles. Task N writes part-N.txt and serves criterion AC-N."""

import re

from depute.testing import Result, ToolCall, turns

BUILT = Result(what="Made the change.", why="The task asks for it.")


def write(path, content=""):
    return ToolCall("Write", file_path=path, content=content)


def bash(command, **more):
    return ToolCall("Bash", command=command, **more)


def ask(background="Which store?", options=("files", "sqlite"), **more):
    return ToolCall("ask_decision", background=background, options=list(options), **{"recommended": 1, **more})


def task(number, after=(), **fields):
    return {
        "id": f"TASK-{number:02}",
        "title": f"Add part {number}",
        "description": f"Write part-{number}.txt.",
        "depends_on": [f"TASK-{each:02}" for each in after],
        "files": [f"part-{number}.txt"],
        "criteria": [f"AC-{number}"],
        "verify": [f"test -f part-{number}.txt"],
        **fields,
    }


def quick(path="part-1.txt"):
    """The options for a work of one task, which is proven by making this file."""
    return "--quick", "--verify", f"test -e {path}"


def number_of(request):
    return int(request.task.removeprefix("TASK-"))


def write_part(request):
    return write(f"part-{number_of(request)}.txt", f"{number_of(request)}\n")


def build_part(request):
    return turns(write_part(request), BUILT)(request)


def builders(**by_task):
    """`builders(TASK_01=...)` scripts those tasks, and the others write their part."""
    return lambda request: by_task.get(request.task.replace("-", "_"), build_part)(request)


def pass_all(request):
    criteria = re.findall(r"^- (AC-\d+): ", request.text, re.MULTILINE)
    return Result(verdict="pass", criteria=[{"id": name, "met": True, "evidence": "Read it."} for name in criteria])


def requirement(criteria):
    listed = [{"id": name, "text": f"Part {name.removeprefix('AC-')} exists."} for name in criteria]
    return Result(title="Add the parts", summary="The project needs its parts.", criteria=listed)


def plan(*tasks):
    return Result(design="One file a part.", tasks=list(tasks))


def team(*tasks, **overrides):
    """A script for all the roles, around a plan of these tasks."""
    criteria = dict.fromkeys(name for each in tasks for name in each["criteria"])
    return {
        "specifier": turns(requirement(criteria)),
        "planner": turns(plan(*tasks)),
        "builder": build_part,
        "verifier": pass_all,
        **overrides,
    }


def finding(severity="high", summary="It is wrong.", **fields):
    return {"severity": severity, "file": "part-1.txt", "line": 1, "summary": summary, "scenario": "Run it.", **fields}


def findings(*found):
    return Result(findings=list(found))
