"""Briefs: the first message to each role, which describes its job. What is fixed for a run is in the role's prompt."""

import re
from collections.abc import Collection, Sequence

from depute.journal.records import Gate
from depute.pipeline import instructions
from depute.pipeline.attempt import Attempt
from depute.pipeline.context import tree
from depute.pipeline.documents.templating import render
from depute.pipeline.review_domains import Domain
from depute.pipeline.state import graph
from depute.pipeline.state.check_result import Objection
from depute.pipeline.state.revision import Ask
from depute.pipeline.state.role_results import Plan, Requirement
from depute.pipeline.work import Work
from depute.workspace.branches.branch import Snapshot
from depute.workspace.git import readable


def for_specifier(work: Work, rejected: Requirement | None, notes: list[str]) -> str:
    known = _known(work, work.base, work.request.text)
    return render(
        "briefs/specifier", work=work, decisions=_decisions(work, ()), rejected=rejected, notes=notes, **known
    )


def for_investigator(work: Work) -> str:
    return render("briefs/investigator", work=work)


def for_reviewer(work: Work, role: str, domain: Domain, whole: Snapshot, diff: str) -> str:
    decisions = _decisions(work, work.progress.tasks)
    on_files = _on_files(work, whole)
    return render(f"briefs/{role}", work=work, domain=domain, whole=whole, diff=diff, decisions=decisions, **on_files)


def for_planner(work: Work, rejected: Plan | None, notes: list[str]) -> str:
    decisions = _decisions(work, work.progress.tasks)
    known = _known(work, work.progress.last_commit or work.base, f"{work.request.text}\n{work.progress.found}")
    return render("briefs/planner", work=work, decisions=decisions, rejected=rejected, notes=notes, **known)


def for_revision(work: Work, role: str, ask: Ask, **values: object) -> str:
    in_force = [gate for gate in _decisions(work, work.progress.tasks) if gate.decision not in ask.overturned]
    return render(f"briefs/revising_{role}", work=work, ask=ask, decisions=in_force, **values)


def for_comments(work: Work, comments: Sequence[object], whole: Snapshot, diff: str) -> str:
    decisions = _decisions(work, work.progress.tasks)
    return render("briefs/comments", work=work, comments=comments, whole=whole, diff=diff, decisions=decisions)


def for_builder(attempt: Attempt, last_diff: str) -> str:
    """The builder's brief. It has the handoffs of the task's dependencies, and only the `what` of theirs."""
    tasks = attempt.work.progress.tasks
    near = [tasks[name] for name in dict.fromkeys(attempt.task.depends_on)]
    behind = dict.fromkeys(name for each in near for name in each.task.depends_on)
    far = [tasks[name] for name in behind if name not in attempt.task.depends_on]
    git, base, task = attempt.work.branch.git, attempt.work.base, attempt.task
    # A task that no planner wrote lists no files, but its text often names them.
    rules = instructions.of_subfolders(git, base, task.files or re.findall(r"[\w.-]+/[\w./-]*", task.description))
    others = [path for path in instructions.subfolder_files(git.folder, base) if path not in rules]
    recorded = attempt.work.earlier_works.about(attempt.files, task.description)
    return _for_attempt(
        "builder", attempt, near=near, far=far, rules=rules, other_rules=others, recorded=recorded, last_diff=last_diff
    )


def for_rewording(attempt: Attempt, message: str, refusal: str) -> str:
    return _for_attempt("rewording", attempt, message=message, refusal=refusal)


def for_verifier(attempt: Attempt, change: Snapshot, diff: str) -> str:
    """The verifier's brief. Of the builder's handoff, it has only the kind of change and what was left undone."""
    unfinished = attempt.work.progress.in_state("pending", "running", "waiting", "blocked", "failed")
    shared = set(attempt.task.criteria)
    others = [each.task for each in unfinished if each.task != attempt.task and shared & set(each.task.criteria)]
    refusals = [each.objection for each in attempt.earlier if each.objection and each.objection.kind == "verifier"]
    on_files = _on_files(attempt.work, change)
    return _for_attempt(
        "verifier", attempt, change=change, diff=diff, others=others, refusals=refusals[-1:], **on_files
    )


def for_ruling(attempt: Attempt, unlisted: list[str], names: list[str], objection: Objection, diff: str) -> str:
    return _for_attempt("ruling", attempt, unlisted=unlisted, names=names, objection=objection, diff=diff)


def _for_attempt(role: str, attempt: Attempt, **values: object) -> str:
    work, task = attempt.work, attempt.task
    planned = {name: each.task for name, each in work.progress.tasks.items()}
    return render(
        f"briefs/{role}",
        work=work,
        attempt=attempt,
        task=task,
        criteria=[criterion for criterion in work.requirement.criteria if criterion.id in task.criteria],
        decisions=_decisions(work, {task.id, *graph.ancestors(task, planned)}),
        **values,
    )


def _known(work: Work, commit: str, text: str) -> dict[str, object]:
    """The repository's layout, and what earlier works recorded about the files that `text` names."""
    return {"tree": tree.of(work.branch.git.folder, commit), "recorded": work.earlier_works.about([], text)}


def _on_files(work: Work, change: Snapshot) -> dict[str, object]:
    """The instructions of the subfolders that a change touches, and what earlier works recorded about its files."""
    git = work.branch.git
    if not (instructions.subfolder_files(git.folder, work.base) or work.earlier_works.notes):
        return {"rules": {}, "recorded": []}
    changed = git.run_sync("diff-tree", "-r", "-z", "--name-only", change.base, change.commit).stdout.split("\0")
    rules = instructions.of_subfolders(git, work.base, changed)
    return {"rules": rules, "recorded": work.earlier_works.about(map(readable, filter(None, changed)))}


def _decisions(work: Work, tasks: Collection[str]) -> list[Gate]:
    """The answered questions that agents asked about the whole work, or about one of these tasks."""
    removed = {name for name, each in work.progress.tasks.items() if each.retiring or each.state == "removed"}
    in_force = {None, *tasks} - removed
    return [
        gate
        for gate in work.journal.gates(work.id, "answered")
        if gate.decision and gate.question.thread and gate.question.task in in_force
    ]
