"""What the tests of revisions share."""

import re

from depute.testing import Result, turns

from support.roles import BUILT, number_of, write


def builds_as_told(request):
    """Part N holds what its criterion says that it says, or else its number."""
    said = re.search(r"(?m)^- AC-\d+: Part \d+ says (\w+)", request.text)
    return turns(write(f"part-{number_of(request)}.txt", f"{said[1] if said else number_of(request)}\n"), BUILT)(
        request
    )


def reword(project, old, new):
    path = project.document("Requirement.md")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def revising(model, *tasks, **more):
    """Have the planner give these tasks, and leave the others out."""
    model.script["planner"] = turns(Result(tasks=list(tasks), **more))


def revise(project, *words):
    return project.depute("revise", "WORK-01", *words, "--auto", "--json")


def fates(outcome):
    return {fate: tasks for fate, tasks in outcome.json["gates"][0]["impact"].items() if tasks}
