"""A plan as a graph: what is wrong with it, and in which order to build it."""

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from depute.pipeline.state.role_results import MOST_TASKS, Plan, Requirement, Task, repeated


def amended(plan: Plan, landed: Iterable[Task]) -> Plan:
    """`plan` with the tasks that have landed, whether or not the planner repeated them."""
    kept = {task.id: task for task in landed}
    tasks = [*kept.values(), *(task for task in plan.tasks if task.id not in kept)]
    return Plan(design=plan.design, tasks=tasks, setup=plan.setup, checks=plan.checks)


def problems(plan: Plan, requirement: Requirement, landed: Mapping[str, Task], skipped: Collection[Task]) -> list[str]:
    """The faults in a plan, worded for the planner to mend. The criteria of skipped tasks need not be served again."""
    if len({*landed, *(task.id for task in plan.tasks)}) > MOST_TASKS:
        return [f"a plan may have at most {MOST_TASKS} tasks, with the {len(landed)} that have landed"]
    found = [f"{name} is used more than once" for name in repeated(task.id for task in plan.tasks)]
    found += [
        f"{task.id} has landed and can't be changed, so give further work a new id"
        for task in plan.tasks
        if task.id in landed and task.description != landed[task.id].description
    ]
    tasks = amended(plan, landed.values()).tasks
    ids, criteria = {task.id for task in [*tasks, *skipped]}, [criterion.id for criterion in requirement.criteria]
    for task in tasks:
        found += [f"{task.id} depends on the unknown task {name}" for name in task.depends_on if name not in ids]
        found += [f"{task.id} serves the unknown criterion {name}" for name in task.criteria if name not in criteria]
        marked = [name for name in [*task.unchanged, *task.judged] if name not in task.criteria]
        found += [f"{task.id} marks {name} as unchanged or judged, and does not serve it" for name in marked]
    served = {name for task in [*tasks, *skipped] for name in task.criteria}
    found += [f"no task serves {name}" for name in criteria if name not in served]
    try:
        in_order(tasks)
    except CycleError as cycle:
        found.append(f"these tasks depend on each other in a cycle: {' -> '.join(reversed(cycle.args[1]))}")
    return found


def in_order(tasks: Iterable[Task]) -> list[Task]:
    """The tasks, each after those that it depends on."""
    by_id = {task.id: task for task in tasks}
    order = TopologicalSorter({name: task.depends_on for name, task in by_id.items()}).static_order()
    return [by_id[name] for name in order if name in by_id]


def path_lengths(tasks: Iterable[Task]) -> dict[str, int]:
    """For each task, the longest chain of tasks that starts with it."""
    lengths: dict[str, int] = {}
    for task in reversed(in_order(tasks)):
        length = lengths.setdefault(task.id, 1)
        for name in task.depends_on:
            lengths[name] = max(lengths.get(name, 1), length + 1)
    return lengths


def ancestors(task: Task, tasks: Mapping[str, Task]) -> set[str]:
    found: set[str] = set()
    frontier = list(task.depends_on)
    while frontier:
        if (name := frontier.pop()) not in found:
            found.add(name)
            frontier += tasks[name].depends_on if name in tasks else ()
    return found
