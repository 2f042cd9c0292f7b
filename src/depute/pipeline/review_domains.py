"""Review domains: what reviewers look for. Each is a Markdown file whose front matter says which diffs need it."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import bracex
from pydantic import BaseModel, BeforeValidator, ValidationError
from wcmatch import glob

from depute import text
from depute.agents import front_matter
from depute.errors import UsageError
from depute.pipeline.diffs.file_diffs import FileDiff
from depute.pipeline.diffs.file_kinds import is_prose
from depute.tools.tool import explain
from depute.workspace.untracked import GLOB_FLAGS

PIN = "domains"
SMALL_CHANGE = 60
"""A change of up to this many lines gets one reviewer, for the required domains and the best match among the others."""

_AND = " and "
_MAY_BE_OBEYED = re.compile(r"(?i)\.(txt|svg)$|(^|/)(\.|prompts?/|templates?/|(agents|claude|skill)\.md$)")


def _items(value: Any) -> Any:
    return re.findall(r"(?:\{[^}]*\}|[^,\s])+", value) if isinstance(value, str) else value


class Domain(BaseModel, extra="forbid", frozen=True):
    """One subject of review, such as security, with the paths and words that make it relevant to a diff."""

    name: str
    description: str = ""
    focus: str
    always: bool = False
    paths: Annotated[list[str], BeforeValidator(_items)] = []
    words: Annotated[list[str], BeforeValidator(_items)] = []
    """The domain is relevant when a changed line has a word that starts with one of these."""
    is_own: bool = False
    """Whether the domain comes from the project. Such a domain reviews every change that it matches."""

    def relevance(self, paths: Sequence[str], lines: str) -> int:
        patterns = [f"**/{path.strip('/')}{below}" for path in self.paths for below in ("", "/**")]
        touched = glob.globfilter(paths, patterns, flags=GLOB_FLAGS | glob.IGNORECASE)
        said = [word for word in self.words if re.search(rf"(?i)(?<![a-z]){re.escape(word)}", lines)]
        return 3 * len(touched) + len(said)


def load(root: Path) -> dict[str, Domain]:
    """The built-in domains and those in `.depute/domains/`. A project's domain replaces a built-in one of its name."""
    built_in = [_read(path, is_own=False) for path in sorted(Path(__file__).with_name("prompts").glob("domains/*.md"))]
    files = sorted((root / ".depute" / "domains").glob("*.[mM][dD]"))
    own = [_read(path, is_own=True) for path in files if path.stem.casefold() != "readme"]
    return {domain.name: domain for domain in [*built_in, *own]}


def panel(domains: Mapping[str, Domain], files: Sequence[FileDiff], recalled: Collection[str] = ()) -> list[Domain]:
    """The reviewers of a change: one for each domain, or for a small change one for all the built-in ones.

    Generated files count only for correctness and for the project's domains. A `recalled` domain has asked for a fix.
    """
    written = [each for each in files if not each.is_generated]
    changed = [line for each in written for line in each.changed_lines]
    lines = "\n".join(changed) if _has_code(written) else ""
    scores = {name: each.relevance(_paths(files if each.is_own else written), lines) for name, each in domains.items()}
    is_small = len(changed) <= SMALL_CHANGE

    wanted = {part for name in recalled for part in (name, *name.split(_AND))}
    wanted |= {name for name, each in domains.items() if each.is_own and (each.always or scores[name])}
    if not all(map(_is_only_read, _paths(files))):
        wanted |= {"security", "correctness"} if _has_code(files) else {"security"}
        others = sorted(
            (name for name in domains if scores[name] and name not in wanted), key=lambda name: -scores[name]
        )
        wanted.update(others[:1] if is_small else others)

    chosen = [each for name, each in domains.items() if name in wanted]
    built_in = [each for each in chosen if not each.is_own]
    if not is_small or len(built_in) < 2:
        return chosen
    focus = "\n\n".join(f"{each.name}: {each.focus}" for each in built_in)
    return [
        Domain(name=_AND.join(each.name for each in built_in), focus=focus),
        *(each for each in chosen if each.is_own),
    ]


def _is_only_read(path: str) -> bool:
    """Whether a file is prose that only people read. A program may read a .txt, and agents obey their instructions."""
    return is_prose(path) and not _MAY_BE_OBEYED.search(path)


def _paths(files: Sequence[FileDiff]) -> list[str]:
    return list({path for each in files for path in (each.old_path, each.path)})


def _has_code(files: Sequence[FileDiff]) -> bool:
    return not all(map(is_prose, _paths(files)))


def _read(path: Path, *, is_own: bool) -> Domain:
    try:
        document = front_matter.parse(text.read(path), ("name", "description", "always", "paths", "words"))
        fields = {"name": path.stem.casefold(), "always": not {"paths", "words"} & set(document.fields)}
        domain = Domain.model_validate(fields | document.fields | {"focus": document.body, "is_own": is_own})
        glob.compile(domain.paths, flags=GLOB_FLAGS)
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}. A domain takes `paths`, `words` and `always`.") from None
    except (UsageError, bracex.ExpansionLimitException) as error:
        raise UsageError(f"{path}: {error}") from None
    if not domain.focus:
        raise UsageError(f"{path} does not say what to look for. Write that below its front matter.")
    return domain.model_copy(update={"name": text.one_line(domain.name, 40)})
