"""The review panel: reviewers who read the whole diff in parallel. A review is stored by its domain and commit."""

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
    """Have the panel review `head`. If a reviewer gives no review, raise `ThreadFailed` once the others have ended."""
    whole = await work.total_change(head)
    diff = await work.branch.diff(whole)
    domains = _domains_for(work, await in_thread(file_diffs.split, diff, work.branch.git, whole.base))
    given = await parallel(
        work.run, [(Scope.current(), partial(_stored_review, work, domain, whole, diff)) for domain in domains]
    )
    if failures := [each for each in given if isinstance(each, str)]:
        raise ThreadFailed(" ".join(failures))
    reviews = {
        domain.name: each.findings for domain, each in zip(domains, given, strict=True) if isinstance(each, Findings)
    }
    record, void = work.progress.review, await _voided(work, head)
    tracked = findings.merged(reviews, list(record.findings.values()), {*record.void, *void})
    fix_from = work.settings.review.fix_from
    return events.Reviewed(head=head, domains=list(reviews), findings=tracked, fix_from=fix_from, void=void)


async def _voided(work: Work, head: str) -> list[str]:
    """The ids of open or waived findings that no longer apply, because a revision has changed their files."""
    record = work.progress.review
    if not (record.outdated and record.latest):
        return []
    changed = await work.branch.changed_paths(record.latest.head, head)
    return [each.id for each in record.having("open", "todo", "waived") if each.finding.file in changed]


def _domains_for(work: Work, files: list[FileDiff]) -> list[Domain]:
    """The domains that review this change. A domain that asked for a fix is included, so that it sees the fix."""
    record = work.progress.review
    domains = review_domains.panel(work.domains, files, record.domains_of(["open", "fixed"]))
    return [*domains, _AUDITOR] if work.settings.review.cross_check and not record.audited else domains


async def _stored_review(work: Work, domain: Domain, whole: Snapshot, diff: str) -> Findings | str:
    try:
        review = partial(_review, work, domain, whole, diff)
        return await work.cached("review", Findings, review, step_inputs.of_domain(domain), whole.commit, work.revision)
    except ThreadFailed as failure:
        return f"The {'auditor' if domain is _AUDITOR else f'{domain.name} reviewer'} gave no review: {failure}."


async def _review(work: Work, domain: Domain, whole: Snapshot, diff: str) -> Findings:
    role = "auditor" if domain is _AUDITOR else "reviewer"
    brief = briefs.for_reviewer(work, role, domain, whole, diff)
    expected = Expected(Findings, lambda given: [p for each in given.findings if (p := _misplaced(work, whole, each))])
    # A failed thread can't be continued, so each restart of the work gets a new thread.
    with Scope.current().child("try", work.restart_count).entered():
        return await work.run_role(role, brief, expected, whole.commit, label=domain.name)


def _misplaced(work: Work, whole: Snapshot, finding: Finding) -> str | None:
    """Say what is wrong with a finding's file or line, if anything. A deleted file is looked up in the base."""
    path = PurePosixPath(finding.file)
    missing = f"there is no file {finding.file}: give a path from the top of the repository"
    if path.is_absolute() or ".." in path.parts:
        return missing
    for commit in (whole.commit, whole.base):
        if (found := work.branch.git.run_sync("cat-file", "blob", f"{commit}:{path}")).code == 0:
            lines = found.stdout.removesuffix("\n").count("\n") + 1
            return None if finding.line <= lines else f"{path} has {lines} lines, and no line {finding.line}"
    return missing
