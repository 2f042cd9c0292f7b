"""A parsed file, and edits to its text."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ast_grep_py import SgNode, SgRoot

from depute.pipeline.proof.languages import PYTHON, Language, language_of

LARGEST_FILE = 1_000_000
"""In characters. A larger file is not parsed."""

_NAMING_FIELDS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
}
"""For each kind of node that gives a function literal a name, the field that holds the name."""


@dataclass(frozen=True, order=True)
class Edit:
    """New text for the characters from `start` up to `end`."""

    start: int
    end: int
    text: str = ""


@dataclass(frozen=True, eq=False)
class Source:
    """The text of one file in a language that proof can read. Its lines count from 0."""

    path: str
    text: str
    language: Language

    @cached_property
    def root(self) -> SgNode:
        # Bytes that are not UTF-8 are each one character here, so a stand-in for each keeps every position.
        return SgRoot(re.sub("[\ud800-\udfff]", "?", self.text), self.language.name).root()

    @cached_property
    def comments(self) -> list[SgNode]:
        """Its comments, and in Python its docstrings."""
        found = find(self.root, self.language.comments)
        if self.language is PYTHON:
            found += [each for each in find(self.root, "expression_statement") if is_docstring(each)]
        return found

    def code(self, start: int = 0, end: int | None = None, without: Iterable[Edit] = ()) -> str:
        """A stretch of the text with no comments or empty lines, so that two versions can be compared."""
        end = len(self.text) if end is None else end
        cuts = [cut for cut in [*self._comment_cuts, *without] if start <= cut.start and cut.end <= end]
        shifted = [Edit(cut.start - start, cut.end - start) for cut in cuts]
        lines = edited(self.text[start:end], shifted).split("\n")
        return "\n".join(line.rstrip() for line in lines if line.strip())

    @cached_property
    def _comment_cuts(self) -> list[Edit]:
        return [replacing(each) for each in self.comments]

    def line_at(self, index: int) -> int:
        return self.text.count("\n", 0, index)

    def before(self, statement: SgNode, new: str) -> Edit:
        """The edit that puts a new statement in front of this one."""
        start = start_of(statement)
        lead = self.text[self.text.rfind("\n", 0, start) + 1 : start]
        if lead.strip():
            return Edit(start, start, f"{new} " if self.language.has_braces else f"{new}; ")
        return Edit(start, start, f"{new}\n{lead}")

    def qualified_name(self, node: SgNode) -> tuple[str, ...]:
        """The names of the classes and functions around a node, and then its own."""
        kinds = f"{self.language.containers} {self.language.functions}".split()
        around = [each for each in reversed(node.ancestors()) if each.kind() in kinds]
        return tuple(filter(None, map(name_of, [*around, node])))


def parse(path: str, text: str | None) -> Source | None:
    """None for a file that is absent, too large, or in a language that is not known here."""
    language = language_of(path)
    if language is None or text is None or len(text) > LARGEST_FILE:
        return None
    return Source(path, text, language)


def find(node: SgNode, kinds: str) -> list[SgNode]:
    """The nodes of these kinds, from this one down, in the order of the text."""
    return node.find_all(any=[{"kind": kind} for kind in kinds.split()]) if kinds else []


def named_children(node: SgNode) -> list[SgNode]:
    return [each for each in node.children() if each.is_named() and "comment" not in each.kind()]


def statements_of(body: SgNode) -> list[SgNode]:
    """What a block holds, without comments or a docstring."""
    found = named_children(body)
    if found and found[0].kind() in ("statement_list", "body_statement", "block_body"):
        return named_children(found[0])
    return [each for each in found if not is_docstring(each) and each.kind() != "block_parameters"]


def is_docstring(node: SgNode) -> bool:
    return node.kind() == "expression_statement" and [each.kind() for each in node.children()] == ["string"]


def name_of(node: SgNode) -> str:
    """The name of a function or class. Empty for a function literal that is not assigned to anything."""
    if name := node.field("name"):
        return name.text()
    if declarator := node.field("declarator"):
        return next(iter(re.findall(r"(\w+)\s*\(", declarator.text())), "")
    if node.kind() == "impl_item":
        return " for ".join(each.text() for field in ("trait", "type") if (each := node.field(field)))
    parent = node.parent()
    if parent and parent.kind() in _NAMING_FIELDS and (name := parent.field(_NAMING_FIELDS[parent.kind()])):
        return name.text()
    return ""


def attributes_of(node: SgNode) -> list[SgNode]:
    """The attributes and comments that stand right above an item in Rust, from the top down."""
    found: list[SgNode] = []
    while (above := (found[0] if found else node).prev()) and above.kind() in ("attribute_item", "line_comment"):
        if above.text().startswith("//!"):
            break
        found.insert(0, above)
    return found


def extent(node: SgNode) -> tuple[int, int]:
    """Where a definition starts and ends, with its decorators or attributes."""
    parent = node.parent()
    if parent and parent.kind() in ("decorated_definition", "export_statement"):
        return start_of(parent), end_of(parent)
    attributes = [each for each in attributes_of(node) if each.kind() == "attribute_item"]
    return start_of(attributes[0] if attributes else node), end_of(node)


def start_of(node: SgNode) -> int:
    return node.range().start.index


def end_of(node: SgNode) -> int:
    return node.range().end.index


def replacing(node: SgNode, text: str = "") -> Edit:
    return Edit(start_of(node), end_of(node), text)


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The text with these edits. Of two that overlap, the one that starts first and reaches further is made."""
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= done:
            pieces += [text[done : edit.start], edit.text]
            done = edit.end
    return "".join([*pieces, text[done:]])


def changed_lines(before: str, after: str) -> set[int]:
    """The lines of `after` that are new, and those that follow a removal."""
    old, new = ([line.rstrip() for line in text.split("\n")] for text in (before, after))
    blocks = difflib.SequenceMatcher(None, old, new).get_opcodes()
    return {line for tag, _, _, first, last in blocks if tag != "equal" for line in range(first, max(last, first + 1))}
