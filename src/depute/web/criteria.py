"""Where each criterion stands, and the tasks that bear on it."""

from dataclasses import dataclass

from depute.pipeline import standing
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.proof import CriterionProof
from depute.pipeline.state.role_results import Criterion
from depute.pipeline.state.task import TaskProgress


@dataclass(frozen=True)
class Standing:
    criterion: Criterion
    tasks: list[TaskProgress]
    proof: CriterionProof | None
    """None while its tasks are being built."""

    @property
    def state(self) -> str:
        return self.proof.standing if self.proof else "pending"


def of(progress: Progress) -> list[Standing]:
    """Not a revision's draft, whose new wording the evidence is not about."""
    serving, proofs = standing.serving(progress), standing.of_criteria(progress)
    criteria = progress.requirement.criteria if progress.requirement else []
    return [Standing(criterion, serving[criterion.id], proofs.get(criterion.id)) for criterion in criteria]
