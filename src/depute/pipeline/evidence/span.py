"""Which commits' evidence is meant, and on which commit it is to be run."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from depute.errors import Paused, UsageError
from depute.text import one_line
from depute.workspace.branch import Branch
from depute.workspace.git import Git, readable
from depute.workspace.location import Location


@dataclass(frozen=True)
class Span:
    name: str
    commit: str
    revisions: list[str]
    """As `git log` takes them."""
    is_cut_short: bool
    """Whether it reaches the edge of a shallow clone."""
    work: str | None = None
    is_branch: bool = False
    """Whether it is that work's own branch."""


def work_id(text: str) -> str | None:
    """However its letters and zeros were typed."""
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
    parsed = None if revision.startswith("-") else await git.attempt("rev-parse", revision, "--")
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
