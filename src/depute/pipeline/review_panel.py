"""Reviewers reading the whole diff at once. Each review is kept for its domain and head, and never paid for twice."""

from functools import partial
from pathlib import PurePosixPath

from depute.concurrency import in_thread
from depute.errors import ThreadFailed
from depute.journal.scope import Scope
from depute.pipeline import briefs, review_domains, step_inputs
from depute.pipeline.diffs import file_diffs
from depute.pipeline.diffs.file_diffs import FileDiff
from depute.pipeline.review_domains import Domain
from depute.pipeline.state import events, findings
from depute.pipeline.state.role_results import Finding, Findings
from depute.pipeline.work import Work
from depute.runtime.parallel import parallel
from depute.runtime.threads.spec import Expected
from depute.workspace.branches.branch import Snapshot

_AUDITOR = Domain(name="auditor", focus="")


async def run_review(work: Work, head: str) -> events.Reviewed:
    """Raises `ThreadFailed` if any of them gave no review, once the others have ended."""
    whole = await work.total_change(head)
    diff = await work.branch.diff(whole)
    seats = _seats(work, await in_thread(file_diffs.split, diff, work.branch.git, whole.base))
    given = await parallel(work.run, [(Scope.current(), partial(_hear, work, seat, whole, diff)) for seat in seats])
    if failures := [each for each in given if isinstance(each, str)]:
        raise ThreadFailed(" ".join(failures))
    reviews = {seat.name: each.findings for seat, each in zip(seats, given, strict=True) if isinstance(each, Findings)}
    record, void = work.progress.review, await _voided(work, head)
    tracked = findings.merged(reviews, list(record.findings.values()), {*record.void, *void})
    fix_from = work.settings.review.fix_from
    return events.Reviewed(head=head, domains=list(reviews), findings=tracked, fix_from=fix_from, void=void)


async def _voided(work: Work, head: str) -> list[str]:
    """What was found, or waived, in a file says nothing of that file as a revision has left it."""
    record = work.progress.review
    if not (record.outdated and record.latest):
        return []
    changed = await work.branch.changed_paths(record.latest.head, head)
    return [each.id for each in record.having("open", "todo", "waived") if each.finding.file in changed]


def _seats(work: Work, files: list[FileDiff]) -> list[Domain]:
    """Whoever asked for a fix sits again to see it."""
    record = work.progress.review
    chosen = {each.name for each in review_domains.panel(work.domains, files)} | record.domains_of(["open", "fixed"])
    audits = work.settings.review.cross_check and not record.audited
    return [each for name, each in work.domains.items() if name in chosen] + [_AUDITOR] * audits


async def _hear(work: Work, seat: Domain, whole: Snapshot, diff: str) -> Findings | str:
    try:
        review = partial(_review, work, seat, whole, diff)
        return await work.cached("review", Findings, review, step_inputs.of_domain(seat), whole.commit, work.revision)
    except ThreadFailed as failure:
        return f"The {'auditor' if seat is _AUDITOR else f'{seat.name} reviewer'} gave no review: {failure}."


async def _review(work: Work, seat: Domain, whole: Snapshot, diff: str) -> Findings:
    role = "auditor" if seat is _AUDITOR else "reviewer"
    brief = briefs.for_reviewer(work, role, seat, whole, diff)
    expected = Expected(Findings, lambda given: [p for each in given.findings if (p := _misplaced(work, whole, each))])
    # A thread that failed stays failed, so each time that the work is taken up again has a new one.
    with Scope.current().child("try", work.restart_count).entered():
        return await work.run_role(role, brief, expected, whole.commit, label=seat.name)


def _misplaced(work: Work, whole: Snapshot, finding: Finding) -> str | None:
    """A file that the change deletes is cited as it was."""
    path = PurePosixPath(finding.file)
    for commit in () if path.is_absolute() or ".." in path.parts else (whole.commit, whole.base):
        if (found := work.branch.git.run_sync("cat-file", "blob", f"{commit}:{path}")).code == 0:
            lines = found.stdout.removesuffix("\n").count("\n") + 1
            return None if finding.line <= lines else f"{path} has {lines} lines, and no line {finding.line}"
    return f"there is no file {finding.file}: give a path from the top of the repository"
