"""Where each criterion stands, and the tasks that bear on it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from depute.pipeline.progress import Progress
from depute.pipeline.results import Criterion
from depute.pipeline.task_progress import TaskProgress


@dataclass(frozen=True)
class Standing:
    criterion: Criterion
    tasks: list[TaskProgress]
    red: Collection[str]
    """The commands that failed on the final tree."""

    @property
    def state(self) -> Literal["met", "unverified", "unmet", "pending"]:
        if any(each.skipped or each.state in ("failed", "blocked") for each in self.tasks):
            return "unmet"
        if any(command in self.red for each in self.tasks if each.state == "done" for command in each.task.verify):
            return "unmet"
        if not self.tasks or any(each.state != "done" for each in self.tasks):
            return "pending"
        return "met" if all(each.verified for each in self.tasks) else "unverified"


def of(progress: Progress) -> list[Standing]:
    """Not a revision's draft, whose new wording the evidence is not about."""
    serving = defaultdict(list)
    for each in progress.tasks.values():
        if each.skipped or not (each.state == "removed" or each.retiring):
            for name in dict.fromkeys(each.task.criteria):
                serving[name].append(each)
    criteria = progress.requirement.criteria if progress.requirement else []
    red = {result.command for result in progress.final if result.objects and progress.final_commit}
    return [Standing(criterion, serving[criterion.id], red) for criterion in criteria]
