"""What a change of mind costs: the model requests of one revised criterion, beside those of the first run."""

from collections import Counter

from pipeline import FILES, NUMBERS, TEST, UNITTEST, builder, one_before, script, task
from scratch import repository

from depute.testing import Result, ScriptedModel, ToolCall, turns

LEAF = NUMBERS[-1]
NEW_VALUE = 1200


def revised_script() -> dict:
    criteria = [{"id": f"AC-{number}", "text": f"Part {number} has its value."} for number in NUMBERS]
    criteria[-1]["text"] = f"Part {LEAF} has the value {NEW_VALUE}."
    test = TEST.format(number=LEAF).replace(f"VALUE, {LEAF})", f"VALUE, {NEW_VALUE})")
    writes = [
        ToolCall("Write", file_path=f"part_{LEAF}.py", content=f"VALUE = {NEW_VALUE}\n"),
        ToolCall("Write", file_path=f"test_part_{LEAF}.py", content=test),
    ]
    rebuilds = turns(writes, Result(what="Changed the value.", why="The criterion has changed."))
    return {
        "specifier": turns(Result(title="Add the parts", summary="The project needs its parts.", criteria=criteria)),
        # It repeats the whole plan, which is the most that a planner can say.
        "planner": turns(Result(tasks=[task(number, one_before, UNITTEST) for number in NUMBERS])),
        "builder": lambda request: (rebuilds if request.task == f"TASK-{LEAF}" else builder)(request),
    }


def main() -> None:
    roles = {**script(one_before, UNITTEST), "reviewer": turns(Result(findings=[]))}
    with ScriptedModel(roles) as model, repository(model, FILES, UNITTEST.settings) as project:
        project.depute("work", "Add the parts.", "--auto")
        first, before = (
            Counter(each.model for each in model.requests),
            project.run("git", "rev-parse", "depute/WORK-01"),
        )
        model.requests.clear()
        model.script = roles | revised_script()
        status = project.depute("revise", "WORK-01", f"Part {LEAF} should be {NEW_VALUE}.", "--auto")
        second = Counter(each.model for each in model.requests)
        changed = project.run("git", "diff", "--name-only", before.strip(), "depute/WORK-01").split()
    print(f"First run: {first.total()} requests, {dict(first)}")
    print(f"Revision:  {second.total()} requests, {dict(second)}")
    print(f"That is {second.total() / first.total():.0%} (target 25%). Files changed: {', '.join(changed)}")
    if not status["verified"] or changed != [f"part_{LEAF}.py", f"test_part_{LEAF}.py"]:
        raise SystemExit(f"The revision did not go as scripted: {status}")


if __name__ == "__main__":
    main()
