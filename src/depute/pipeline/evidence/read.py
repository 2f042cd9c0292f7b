"""Reads the evidence from the trailers of a range of commits, and works out what each criterion rests on."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from depute.config import Check
from depute.errors import Paused, UsageError
from depute.journal.records import number_of
from depute.pipeline.evidence import trailers
from depute.pipeline.evidence.trailers import Command, Record, Share
from depute.pipeline.proof.suite import missing_tests
from depute.pipeline.state.check_result import CheckResult
from depute.runtime.reporting.status import NOT_VERIFIED
from depute.text import listed, one_line
from depute.workspace.branches.branch import Branch
from depute.workspace.git import Git, readable
from depute.workspace.location import Location


@dataclass(frozen=True)
class Span:
    """The commits whose evidence is read, and the commit on which it is run."""

    name: str
    commit: str
    revisions: list[str]
    """The range, as arguments for `git log`."""
    is_cut_short: bool
    """Whether the range reaches the edge of a shallow clone."""
    work: str | None = None
    is_branch: bool = False
    """Whether the range is the branch of that `work`."""


def work_id(text: str) -> str | None:
    """The work id that a text spells, in any letter case and with or without zeros. None if it spells none."""
    found = re.fullmatch(r"(?i)work-?([0-9]{1,9})", text.strip())
    return f"WORK-{int(found[1]):02}" if found else None


async def span_of(location: Location, revision: str) -> Span:
    if location.git_dir is None:
        raise UsageError(f"{location.root} is not in a git repository, and evidence is kept in commits.")
    if not (work := work_id(revision)):
        return await _resolved(location, revision)
    with suppress(Paused):  # A clone that can't reach the cluster's remote may still have the commits.
        await Branch.of(location, work).fetch()
    refs = (f"refs/heads/depute/{work}", f"refs/remotes/*/depute/{work}")
    branches = (await Git(location.root)("for-each-ref", "--format=%(refname:short)", *refs)).split()
    return replace(await _resolved(location, [*branches, "HEAD"][0]), work=work, is_branch=bool(branches))


async def _resolved(location: Location, revision: str) -> Span:
    git, name = Git(location.root), one_line(readable(revision), 200)
    shallow = location.git_dir / "shallow" if location.git_dir else None
    edge = set(shallow.read_text().split()) if shallow and shallow.exists() else set()
    parsed = None if revision.startswith("-") else await git.try_run("rev-parse", revision, "--")
    revisions = parsed.stdout.split()[:-1] if parsed and not parsed.code else []
    ends = [each for each in revisions if not each.startswith("^")]
    if len(ends) > 1:
        raise UsageError(f'"{name}" has more than one end to run on. Give a range with two dots, as in main..HEAD.')
    commit = await git.resolve(f"{ends[0]}^{{commit}}") if ends else None
    if commit is None:
        advice = "This clone is shallow, and may lack it." if edge else "Give one such as HEAD, main..HEAD or WORK-01."
        raise UsageError(f'"{name}" is no commit, range or work here. {advice}')
    roots = (await git("rev-list", "--max-parents=0", *revisions, "--")).split() if edge else []
    return Span(name, commit, revisions, not edge.isdisjoint(roots))


Standing = Literal["holds", "judged", "fails", "unproven", "not run"]


@dataclass(frozen=True)
class Source:
    """A task's commit, and the record in its trailers."""

    commit: str
    record: Record


@dataclass(frozen=True)
class Claim:
    """A criterion, and the tasks that serve it."""

    work: str
    token: str
    id: str
    text: str
    sources: list[Source] = field(default_factory=list)
    lack: str = ""
    """What the criterion needs and the history lacks: a commit, or its tests."""

    @property
    def shares(self) -> list[Share]:
        return [share for source in self.sources if (share := source.record.shares.get(self.id))]

    @property
    def tests(self) -> list[str]:
        return list(dict.fromkeys(name for share in self.shares for name in share.tests))

    @property
    def commands(self) -> list[Command]:
        return [command for source in self.sources for command in source.record.commands]

    @property
    def shows_change(self) -> bool:
        return any(command.before.shows_change for command in self.commands)


@dataclass(frozen=True)
class Evidence:
    """The criteria that a range of commits claims to meet, and the commands that show it."""

    span: Span
    claims: list[Claim]
    checks: list[Check]
    """Each distinct command, with the options that it had last."""
    setup: str
    problems: list[str]
    """What is missing from the history, or can't be read."""
    results: dict[str, CheckResult] = field(default_factory=dict)
    """The results by command, once the commands have been run again."""

    def red(self, claim: Claim) -> list[CheckResult]:
        results = (self.results.get(run) for run in dict.fromkeys(command.check.run for command in claim.commands))
        return [result for result in results if result and not result.is_green]

    def standing(self, claim: Claim) -> Standing:
        if self.red(claim) or claim.lack:
            return "fails"
        recorded = {share.standing for share in claim.shares}
        if "unproven" in recorded or any(source.record.damage for source in claim.sources):
            return "unproven"
        if "judged" in recorded:
            return "judged"
        if not all(source.record.commands for source in claim.sources):
            return "unproven"
        return "holds" if self.results else "not run"

    @property
    def exit_code(self) -> int:
        standings = set(map(self.standing, self.claims))
        return 1 if "fails" in standings else NOT_VERIFIED if "unproven" in standings else 0

    def label(self, claim: Claim) -> str:
        """The id of the claim's work, with its token if another work in this evidence has the same id."""
        is_shared = any(other.work == claim.work and other.token != claim.token for other in self.claims)
        return f"{claim.work} ({claim.token or 'no token'})" if is_shared else claim.work


async def read(location: Location, revision: str = "HEAD", work: str | None = None) -> Evidence:
    """The evidence in a revision, a range or a work. It runs nothing. `work` is an id or a token."""
    span = await span_of(location, revision)
    found, problems = await _sources(Git(location.root), span)
    if span.work:
        found = [each for each in found if each.record.work == span.work]
        # A work's branch ends in its own commits, but may hold an older work with the same id from another clone.
        found = [each for each in found if not span.is_branch or each.record.token == found[0].record.token]
    if work:
        found = [each for each in found if each.record.work == work_id(work) or each.record.token == work.lower()]
    current = _current(found)
    damaged = [each for each in current if each.record.damage]
    problems += [f"The commands of {each.commit[:8]} can't be read: {each.record.damage}." for each in damaged]
    if span.is_cut_short:
        problems.append(
            "This clone is shallow, so older commits' evidence is missing. `git fetch --unshallow` gets it."
        )
    if not current:
        raise UsageError("\n".join([_why_none(span, work, bool(found)), *problems]))
    checks = {command.check.run: command.check for each in reversed(current) for command in each.record.commands}
    setup = next((each.record.setup for each in current if each.record.setup), "")
    claims = await _with_what_is_lacking(Git(location.root), span, _claims(current), found)
    return Evidence(span, claims, list(checks.values()), setup, problems)


async def _with_what_is_lacking(git: Git, span: Span, claims: list[Claim], found: list[Source]) -> list[Claim]:
    """Mark the criteria whose tests are gone or that landed only in part, and add those that never landed."""
    is_range = span.revisions != [span.commit]
    history = (await _sources(git, replace(span, revisions=[span.commit])))[0] if is_range else found
    landed = {(each.record.work, each.record.token, each.record.task) for each in history}
    gone = await missing_tests(Branch(git, ""), span.commit, [name for claim in claims for name in claim.tests])
    marked = []
    for claim in claims:
        newest = next(each.record for each in found if each in claim.sources).shares.get(claim.id, Share("judged"))
        awaited = [task for task in newest.awaited if (claim.work, claim.token, task) not in landed]
        lost = [name for share in claim.shares if set(share.tests) <= set(gone) for name in share.tests]
        lack = f"Its tests are gone, skipped or hollow: {listed(lost)}." if lost else ""
        marked.append(replace(claim, lack=f"{listed(awaited)} serves it too, and never landed." if awaited else lack))
    return sorted([*marked, *_never_landed(found, history)], key=_place)


def _never_landed(found: list[Source], history: list[Source]) -> list[Claim]:
    """A failing claim for each criterion that a work's newest commit requires and no commit serves."""
    required: dict[tuple[str, str], list[str]] = {}
    for each in sorted(found, key=lambda each: -each.record.revision):
        required.setdefault((each.record.work, each.record.token), each.record.required)
    served = {(claim.work, claim.token, claim.id) for claim in _claims(_current(history))}
    return [
        Claim(work, token, name, "", lack="No commit in this history serves it.")
        for (work, token), names in required.items()
        for name in names
        if (work, token, name) not in served
    ]


def _place(claim: Claim) -> tuple[int, str, int]:
    return number_of(claim.work), claim.token, number_of(claim.id)


async def _sources(git: Git, span: Span) -> tuple[list[Source], list[str]]:
    """The records in the commits, newest first, and a problem for each that can't be read."""
    options = ("--no-show-signature", "--encoding=UTF-8", "--date-order", "--fixed-strings", "--grep=Depute-")
    sources, problems = [], []
    for entry in await git.paths("log", *options, "--format=%H%n%B", *span.revisions, "--"):
        commit, _, message = readable(entry).partition("\n")
        records = list(trailers.read(message))
        sources += [Source(commit, record) for record in records if isinstance(record, Record)]
        problems += [f"The trailers of {commit[:8]} are left out: {why}." for why in records if isinstance(why, str)]
    return sources, problems


def _current(sources: list[Source]) -> list[Source]:
    """The source that counts for each task: the newest commit of its highest revision."""
    best: dict[tuple[str, str, str], Source] = {}
    for each in sorted(sources, key=lambda each: -each.record.revision):
        best.setdefault((each.record.work, each.record.token, each.record.task), each)
    kept = set(map(id, best.values()))
    return [each for each in sources if id(each) in kept and each.record.criteria]


def _claims(sources: list[Source]) -> list[Claim]:
    claims: dict[tuple[str, str, str], Claim] = {}
    for source in sorted(sources, key=lambda each: -each.record.revision):
        work, token = source.record.work, source.record.token
        for name, text in source.record.criteria.items():
            claims.setdefault((work, token, name), Claim(work, token, name, text)).sources.append(source)
    for claim in claims.values():
        claim.sources.sort(key=lambda source: number_of(source.record.task))
    return sorted(claims.values(), key=_place)


def _why_none(span: Span, work: str | None, has_commits: bool) -> str:
    whose = f" of {named}" if (named := work or span.work) else ""
    commit = "commit of it" if whose else "commit"
    if has_commits:
        return f"There is no evidence{whose} in {span.name}: its tasks serve no criterion, or were removed."
    return (
        f"There is no evidence{whose} in {span.name}: no {commit} there has depute's trailers. "
        "If a work is not merged yet, name it, as in `depute verify WORK-01`. A squash may have dropped them."
    )
