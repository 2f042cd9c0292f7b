"""The fields of a task, a review domain and a claim that go into the key of a stored step.

This is a stored format. Adding a field here changes the key, and a parked work then pays for that step again.
"""

from depute.journal.scope import Plain
from depute.pipeline.proof.criteria import Claim
from depute.pipeline.review_domains import Domain
from depute.pipeline.state.role_results import Task


def of_task(task: Task) -> Plain:
    return {
        "id": task.id,
        "title": task.title,
        "description": task.description,
        "depends_on": task.depends_on,
        "files": task.files,
        "criteria": task.criteria,
        "verify": task.verify,
    }


def of_domain(domain: Domain) -> Plain:
    return {
        "name": domain.name,
        "description": domain.description,
        "focus": domain.focus,
        "always": domain.always,
        "paths": domain.paths,
        "words": domain.words,
        "is_own": domain.is_own,
    }


def of_claim(claim: Claim) -> Plain:
    return {
        "kind": claim.kind,
        "criteria": claim.criteria,
        "unchanged": list(claim.unchanged),
        "judged": list(claim.judged),
        "tests": claim.tests,
        "commands": claim.commands,
        "outdated": {criterion: list(tests) for criterion, tests in claim.outdated.items()},
    }
