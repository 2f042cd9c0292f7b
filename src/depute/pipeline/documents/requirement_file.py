"""Writes and parses Requirement.md, the only document whose edits depute adopts as they stand."""

import re
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from depute import text
from depute.atomic_write import make_private, save
from depute.errors import UsageError
from depute.pipeline.documents.files import DocumentFiles
from depute.pipeline.documents.paths import AS_PUBLISHED, REQUIREMENT, folder_of, is_untouched, works_folder
from depute.pipeline.state.role_results import Criterion, Requirement
from depute.text import strip_controls
from depute.tools.tool import explain

_BULLET = r"(?:[-*+•–]|\d+[.)])\s*(?:\[[ xX]\]\s*)?"  # noqa: RUF001
_SEPARATOR = r"\s*[:\uff1a](?:[*_]+(?=\s))?|[.)][*_]*(?=\s)|\s+[-\u2013\u2014](?=\s)"
_CRITERION = re.compile(rf"\s*(?:{_BULLET})?[*_`]*AC[-\u2010-\u2013 ]?([0-9]+)[*_`]*(?:{_SEPARATOR})\s*(.*)", re.I)
_DISGUISED = re.compile(r"[\W_]*AC-[0-9]+[\W_]*?(?:[:|\t]|\s[-\u2013\u2014]\s)")
_ITEM = re.compile(rf"{_BULLET}(?<=\s)(.*)")
_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_COMMENT = re.compile(r"^[ \t]*<!--(?:(?!-->).)*-->[ \t]*$", re.DOTALL | re.MULTILINE)
# Matches the start of a line that the parser would read as markup and not as words.
_MARKUP = re.compile(r"\\|\s*<!--|#{1,6}\s|\[[ xX]\]")

_Section = Literal["summary", "non_goals", "functional", "non_functional"]
_HEADINGS: dict[_Section, str] = {
    "non_goals": "Non-goals",
    "non_functional": "Non-functional criteria",
    "functional": "Acceptance criteria",
}


def render(requirement: Requirement) -> str:
    summary = map(_escaped, text.strip_controls(requirement.summary).strip().split("\n"))
    parts = [f"# {requirement.title}", "\n".join(summary)]
    for section, heading in _HEADINGS.items():
        criteria = [f"{each.id}: {each.text}" for each in requirement.criteria if each.kind == section]
        if items := list(map(_escaped, requirement.non_goals)) if section == "non_goals" else criteria:
            parts += [f"## {heading}", "\n".join(f"- {item}" for item in items)]
    return "\n\n".join(filter(None, parts)) + "\n"


def edit_of(path: Path, current: Requirement) -> Requirement | None:
    """The person's version, if the file no longer says what `current` does."""
    if not path.exists():
        return None
    edited = parse(text.read(path), str(path), current.title)
    return None if edited in (current, parse(render(current), str(path), current.title)) else edited


def says(path: Path, requirement: Requirement) -> bool:
    try:
        return edit_of(path, requirement) is None
    except UsageError:
        return False


def has_comments(path: Path) -> bool:
    """Whether a person has written HTML comments into the file. depute writes none, and reads past them."""
    try:
        return bool(_COMMENT.search(text.visible(text.read(path))))
    except UsageError:
        return False


def parse(source: str, name: str, title: str) -> Requirement:
    reader = _Reader(name)
    uncommented = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text.visible(source))
    for number, line in enumerate(uncommented.split("\n"), 1):
        reader.take(line.rstrip(), number)
    if not reader.criteria:
        raise UsageError(f'{name} has no criteria. Write each on a line like "- AC-1: what must be true".')
    try:
        return Requirement(
            title=reader.title or title,
            summary="\n".join(reader.summary).strip(),
            criteria=[
                Criterion(id=key, text=" ".join(words), kind=kind)
                for key, (kind, words) in sorted(reader.criteria.items(), key=lambda item: int(item[0][3:]))
            ],
            non_goals=[" ".join(words) for words in reader.non_goals],
        )
    except ValidationError as error:
        raise UsageError(f"{name}: a criterion or non-goal can't be used ({explain(error)}). Mend it.") from None


class _Reader:
    """Parses Requirement.md line by line.

    No word is dropped: what is neither criterion nor non-goal joins the summary.
    """

    def __init__(self, name: str) -> None:
        self.title = ""
        self.summary: list[str] = []
        self.non_goals: list[list[str]] = []
        self.criteria: dict[str, tuple[Literal["functional", "non_functional"], list[str]]] = {}
        self._name = name
        self._section: _Section = "summary"
        self._item: list[str] | None = None

    def take(self, line: str, number: int) -> None:
        place = f"{self._name}:{number}"
        if criterion := _CRITERION.match(line):
            self._criterion(f"AC-{criterion[1]}", criterion[2], place)
        elif self._section in ("functional", "non_functional") and _DISGUISED.match(line):
            raise UsageError(f'{place}: this looks like a criterion. Write it like "- AC-7: what must be true".')
        elif heading := _HEADING.match(line):
            self._heading(line, len(heading[1]), heading[2])
        elif self._section != "summary" and (item := _ITEM.match(line)):
            self._bullet(item[1], place)
        elif line and self._item is not None and (line[0].isspace() or self._item[-1]):
            self._item.append(line)
        elif not line and self._item is not None:
            self._item.append("")
        elif line or self._section == "summary":
            self._item = None
            self.summary.append(_unescaped(line))

    def _criterion(self, key: str, words: str, place: str) -> None:
        if key in self.criteria:
            raise UsageError(f"{place}: {key} is used twice. Give one of them another number.")
        self._item = [words]
        self.criteria[key] = ("non_functional" if self._section == "non_functional" else "functional", self._item)

    def _heading(self, line: str, level: int, words: str) -> None:
        self._item = None
        if level == 1 and not (self.title or any(self.summary) or self.criteria or self.non_goals):
            self.title = words
            return
        named = [
            section for section, heading in _HEADINGS.items() if heading.casefold() == words.casefold().strip(" :")
        ]
        self._section = named[0] if named else "summary"
        if not named:
            self.summary.append(line)

    def _bullet(self, words: str, place: str) -> None:
        if self._section != "non_goals":
            raise UsageError(f'{place}: this criterion has no id. Write it like "- AC-7: what must be true".')
        self._item = [_unescaped(words)]
        self.non_goals.append(self._item)


def _escaped(words: str) -> str:
    """Escape a line of a model's words that would be read back as a criterion or a heading."""
    return f"\\{words}" if _is_markup(words) else words


def _unescaped(words: str) -> str:
    return words[1:] if words.startswith("\\") and _is_markup(words[1:]) else words


def _is_markup(words: str) -> bool:
    return bool(_MARKUP.match(words) or _CRITERION.match(words))


_TAKEN = ".Requirement.taken"


def publish_draft(root: Path, run: str, draft: Requirement, previous: Requirement | None) -> None:
    """Write a draft to the file. An edit made while the specifier was writing that draft is set aside first."""
    path = folder_of(root, run) / REQUIREMENT
    if not (is_untouched(path) or any(says(path, each) for each in (draft, previous) if each)):
        DocumentFiles(root).set_aside(f"{run}/{REQUIREMENT}")
    _publish(root, run, draft)


def note_taken(path: Path, seq: int) -> None:
    """Record that the edit has gone to a driver on another host, whose drafts after event `seq` may replace it."""
    if not is_untouched(path):
        save(path.with_name(_TAKEN), b"%d\n" % seq + path.read_bytes(), private=True)


def replace_requirement(root: Path, run: str, new: Requirement | None, expected: Requirement | None = None) -> str:
    """Write `new` to the file. If the file says neither that nor `expected`, set it aside and return its new name."""
    path, kept = folder_of(root, run) / REQUIREMENT, ""
    if path.exists() and not any(says(path, each) for each in (new, expected) if each):
        kept = DocumentFiles(root).set_aside(f"{run}/{REQUIREMENT}", "dropped").name
    if new:
        _publish(root, run, new)
    return kept


def bring_up_to_date(root: Path, run: str, requirement: Requirement, changed: int) -> None:
    """Write the current requirement, unless the file holds an edit that no driver has taken.

    `changed` is the number of the last event that changed the requirement.
    """
    path = folder_of(root, run) / REQUIREMENT
    taken = path.with_name(_TAKEN)
    seq, _, edit = taken.read_bytes().partition(b"\n") if taken.exists() else (b"0", b"", None)
    if is_untouched(path):
        _publish(root, run, requirement)
    elif says(path, requirement):
        _accept(path)
    elif edit == path.read_bytes() and changed > int(seq):
        replace_requirement(root, run, requirement)
        taken.unlink()


def _accept(path: Path) -> None:
    """Stop treating the file as edited, because it says the same as the current requirement."""
    save(path.with_name(AS_PUBLISHED), path.read_bytes(), shared=True, private=True)


def _publish(root: Path, run: str, requirement: Requirement) -> None:
    make_private(works_folder(root))
    path = folder_of(root, run) / REQUIREMENT
    if has_comments(path):  # A person's comments exist only in the file, so it must not be overwritten.
        if says(path, requirement):
            _accept(path)
            return
        DocumentFiles(root).set_aside(f"{run}/{REQUIREMENT}")
    for each in (path, path.with_name(AS_PUBLISHED)):
        save(each, strip_controls(render(requirement)).encode(), shared=True, private=True)
