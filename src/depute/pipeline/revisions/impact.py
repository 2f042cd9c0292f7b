"""Works out which tasks a revision keeps, redoes, adds and removes.

A task is kept unless one of these changes: its description, its commands, the text of its criteria, a decision that was
made for it, or a task that it builds on.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from depute.journal.records import number_of
from depute.pipeline.revisions import criteria
from depute.pipeline.state import graph
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.revision import Effect
from depute.pipeline.state.role_results import Amendment, Plan, Requirement, Task, repeated
from depute.text import one_line


@dataclass(frozen=True)
class Overturned:
    """A decision that a person has changed, with a sentence that says how."""

    decision: str
    task: str | None
    """The task that the decision was made for, or None if it was for the whole work."""
    words: str


def standing(progress: Progress) -> dict[str, Task]:
    """The planned tasks that the work still wants, without their dependencies on tasks that are being removed."""
    tasks = {
        name: each.task
        for name, each in progress.tasks.items()
        if each.origin == "plan" and not each.retiring and (each.state != "removed" or each.skipped)
    }
    return {name: _after(task, [n for n in task.depends_on if n in tasks]) for name, task in tasks.items()}


@dataclass(frozen=True)
class Impact:
    """The effect that a revised requirement and the planner's amendment would have on a work's tasks."""

    progress: Progress
    requirement: Requirement
    amendment: Amendment
    overturned: Sequence[Overturned] = ()

    def problems(self) -> list[str]:
        """The faults in the amendment, which the planner is asked to mend."""
        given = [task.id for task in self.amendment.tasks]
        fixes = {name for name, each in self.progress.tasks.items() if each.origin != "plan"}
        found = [f"{name} is used more than once" for name in repeated(given)]
        found += [f"{name} is taken: use {self.progress.new_ids(1)[0]} and on" for name in given if name in fixes]
        found += [f"there is no task {name} to remove" for name in self.amendment.remove if name not in self._old]
        found += [f"{name} is both given and removed" for name in self.amendment.remove if name in given]
        found += [
            f"{name} serves {', '.join(lost)}, which is dropped: give it anew, or let no task depend on it"
            for name in self._new.keys() - self._given.keys()
            if (lost := [each for each in self._old[name].criteria if each not in self.requirement.texts])
        ]
        return found or graph.problems(Plan(design="", tasks=list(self._new.values())), self.requirement, {}, ())

    def effects(self, files: Mapping[str, list[str]]) -> list[Effect]:
        """The revision's effect on each task. `files` has the paths that each task's commits have changed."""
        effects: dict[str, Effect] = {}
        altered: set[str] = set()
        for task in graph.in_order(self._new.values()):
            if reasons := list(self._reasons(task, altered)):
                altered.add(task.id)
            effects[task.id] = self._effect(task, reasons, files.get(task.id, []))
        effects |= {effect.task.id: effect for effect in self._removals(altered, files)}
        effects |= {effect.task.id: effect for effect in self._overturned_fixes(files)}
        return sorted(self._after_removals(effects), key=lambda effect: number_of(effect.task.id))

    @cached_property
    def _old(self) -> dict[str, Task]:
        return standing(self.progress)

    @cached_property
    def _given(self) -> dict[str, Task]:
        return {task.id: task for task in self.amendment.tasks}

    @cached_property
    def _new(self) -> dict[str, Task]:
        """The tasks after the revision.

        A task that the planner leaves out stays, unless it has no criterion left to serve and no task builds on it.
        """
        assert self.progress.requirement
        then, is_rethought = self.progress.requirement.texts, any(each.task is None for each in self.overturned)
        # A new task replaces an old one only for a criterion whose meaning has changed. Otherwise both stay.
        handed_on = {
            name
            for task in self._given.values()
            for name in task.criteria
            if (task.id not in self._old or name not in self._old[task.id].criteria)
            and (is_rethought or then.get(name) != self.requirement.texts.get(name))
        }
        wanted = self.requirement.texts.keys()
        tasks = {
            name: _serving(task, wanted) for name, task in self._old.items() if name not in self.amendment.remove
        } | self._given
        spent = {
            name
            for name, task in tasks.items()
            if name not in self._given and self._old[name].criteria and set(task.criteria) <= handed_on
        }
        while needed := spent & {n for name, task in tasks.items() if name not in spent for n in task.depends_on}:
            spent -= needed
        return {name: task for name, task in tasks.items() if name not in spent}

    @cached_property
    def _relying(self) -> Collection[str]:
        """The tasks that rest on an overturned decision for the whole work, according to the planner.

        If the planner returned every task, only those that it changed count.
        """
        changed = [
            name for name, task in self._given.items() if name not in self._old or _differ(self._old[name], task)
        ]
        is_whole = self._given.keys() >= self._old.keys() & self._new.keys()
        return changed if is_whole and (changed or self._old.keys() - self._new.keys()) else self._given.keys()

    def _reasons(self, task: Task, altered: set[str]) -> Iterator[str]:
        """The reasons why a task must be redone. `altered` has the tasks that are already known to change."""
        if (old := self._old.get(task.id)) is None:
            return
        yield from self._restated(old, task)
        for each in self.overturned:
            if each.task == task.id or (each.task is None and task.id in self._relying):
                yield each.words
        if _differ(old, task):
            yield "The planner has changed it."
        if beneath := [name for name in task.depends_on if name in altered]:
            yield f"It builds on {', '.join(beneath)}, which the revision changes."

    def _restated(self, old: Task, new: Task) -> Iterator[str]:
        assert self.progress.requirement
        then, now = self.progress.requirement.texts, self.requirement.texts
        for name in dict.fromkeys([*old.criteria, *new.criteria]):
            if change := criteria.change_to(name, then.get(name), now.get(name)):
                yield change
            elif (name in old.criteria) != (name in new.criteria):
                yield f"It {'now' if name in new.criteria else 'no longer'} serves {name}: {now[name]}"

    def _effect(self, task: Task, reasons: list[str], files: list[str]) -> Effect:
        known, old = self.progress.tasks.get(task.id), self._old.get(task.id)
        if known is None or old is None:
            return Effect(task, "added", files=files, restates=True)
        if reasons:
            restates = old.verify != task.verify or any(self._restated(old, task))
            return Effect(task, "redone", reasons, files, restates)
        if known.is_stuck:
            return Effect(old, "redone", ["It had not landed, and gets fresh attempts."], files)
        return Effect(old, "kept")

    def _removals(self, altered: set[str], files: Mapping[str, list[str]]) -> Iterator[Effect]:
        """The effects on tasks that go. A task's code is removed only after the tasks that used it have changed."""
        tasks = self.progress.tasks
        gone = self._old.keys() - self._new.keys()
        changing = altered | {name for name in gone if tasks[name].commits}
        for name, each in tasks.items():
            if name in gone:
                old = self._old[name]
                reasons = list(self._restated(old, old.model_copy(update={"criteria": []}))) or ["It is not needed."]
                users = [n for n, task in self._old.items() if name in task.depends_on and n in changing]
                task = _removal(old, reasons, users, files[name]) if each.commits else old
                yield Effect(task, "removed", reasons, files.get(name, []), restates=True)
            elif name not in self._new and (each.state not in ("done", "removed") or (each.retiring and each.commits)):
                reason = (
                    "Its removal had not landed." if each.retiring else "If the trouble remains, it will show again."
                )
                waits = [n for n in each.task.depends_on if n in altered or tasks[n].state != "done"]
                yield Effect(_after(each.task, waits), "removed", [reason], files.get(name, []), restates=True)

    def _overturned_fixes(self, files: Mapping[str, list[str]]) -> Iterator[Effect]:
        for name, each in self.progress.tasks.items():
            if each.origin != "plan" and (reasons := [one.words for one in self.overturned if one.task == name]):
                yield Effect(each.task, "redone", reasons, files.get(name, []))

    def _after_removals(self, effects: dict[str, Effect]) -> list[Effect]:
        """Make each replacing task wait for the removal, which might otherwise take the new code with it."""
        landed = {each.task.id for each in self.progress.in_state("done")}
        unbuilt = [
            n for n, each in effects.items() if each.fate != "removed" and (each.fate != "kept" or n not in landed)
        ]
        for name, removal in [(name, each) for name, each in effects.items() if each.fate == "removed" and each.files]:
            first = graph.ancestors(removal.task, {each.task.id: each.task for each in effects.values()})
            for other, each in [(other, effects[other]) for other in unbuilt if other not in first]:
                waited = each.fate == "added" or name in self.progress.tasks[other].task.depends_on
                if waited or not set(removal.files).isdisjoint([*each.task.files, *each.files]):
                    effects[other] = replace(each, task=_after(each.task, [*each.task.depends_on, name]))
        return list(effects.values())

    def outdated(self, commands: Sequence[str]) -> list[str]:
        """The user's `--verify` commands that test something which is no longer wanted."""
        before, after = ({c for task in tasks.values() for c in task.verify} for tasks in (self._old, self._new))
        return [each for each in commands if each in self.amendment.retire or each in before - after]


def _differ(old: Task, new: Task) -> bool:
    def essence(task: Task) -> object:
        return task.description.split(), set(task.verify), set(task.depends_on), task.marks

    return essence(old) != essence(new)


def _removal(task: Task, reasons: list[str], users: list[str], files: list[str]) -> Task:
    paragraphs = [
        f"{task.id} ({task.title}) has landed, and is no longer wanted.",
        *reasons,
        "Take out its code, its tests and every mention of them. Whatever the remaining criteria need stays, and "
        "goes on working. This is what the task asked for:",
        task.description,
    ]
    title = one_line(f"Undo: {task.title}", 100)
    description = "\n\n".join(paragraphs)
    return Task(id=task.id, title=title, description=description, depends_on=users, files=files, criteria=[], verify=[])


def _serving(task: Task, wanted: Collection[str]) -> Task:
    """The task without the criteria that have been dropped."""
    lists = {"criteria": task.criteria, "unchanged": task.unchanged, "judged": task.judged}
    return task.model_copy(update={field: [name for name in names if name in wanted] for field, names in lists.items()})


def _after(task: Task, others: list[str]) -> Task:
    return task.model_copy(update={"depends_on": others})
