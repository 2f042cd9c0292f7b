"""Where each criterion stands, and the tasks that bear on it."""

from dataclasses import dataclass

from depute.pipeline import standing
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.proof import CriterionProof
from depute.pipeline.state.role_results import Criterion
from depute.pipeline.state.task import TaskProgress


@dataclass(frozen=True)
class Standing:
    """A criterion, with its tasks and its proof."""

    criterion: Criterion
    tasks: list[TaskProgress]
    proof: CriterionProof | None
    """The proof, or None while the criterion's tasks are being built."""

    @property
    def state(self) -> str:
        return self.proof.standing if self.proof else "pending"


def of(progress: Progress) -> list[Standing]:
    """The standing of each approved criterion. A revision's draft is left out, since no evidence is about it yet."""
    serving, proofs = standing.serving(progress), standing.of_criteria(progress)
    criteria = progress.requirement.criteria if progress.requirement else []
    return [Standing(criterion, serving[criterion.id], proofs.get(criterion.id)) for criterion in criteria]
