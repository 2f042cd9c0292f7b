"""Review domains: what reviewers look for. Each is a Markdown file whose front matter says which diffs need it."""

import re
from collections.abc import Mapping, Sequence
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
"""A change of up to this many lines gets the required domains and only the best match among the others."""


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


def panel(domains: Mapping[str, Domain], files: Sequence[FileDiff]) -> list[Domain]:
    """The domains that review a change. Generated files count only for correctness and for the project's domains."""
    written = [each for each in files if not each.is_generated]
    changed = [line for each in written for line in each.changed_lines]
    lines = "\n".join(changed) if _has_code(written) else ""
    scores = {name: each.relevance(_paths(files if each.is_own else written), lines) for name, each in domains.items()}
    required = ("security", "correctness") if _has_code(files) else ("security",)
    sure = [name for name, each in domains.items() if name in required or each.always or (each.is_own and scores[name])]
    others = sorted((name for name in domains if scores[name] and name not in sure), key=lambda name: -scores[name])
    return [domains[name] for name in sure + (others[:1] if len(changed) <= SMALL_CHANGE else others)]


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
