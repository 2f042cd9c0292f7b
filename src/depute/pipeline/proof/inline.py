"""Tests that live in the product's own files: examples in documentation, and Rust's test modules."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from depute.pipeline.proof.languages import PYTHON, RUST
from depute.pipeline.proof.syntax import (
    Edit,
    Source,
    attributes_of,
    edited,
    end_of,
    extent,
    find,
    is_docstring,
    named_children,
    start_of,
)

TEST_ATTRIBUTE = re.compile(r"#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck)\b")
MARKERS = {"*.py": ">>>", "*.rs": r"test\]|cfg\(test|```"}
"""For each file glob, a pattern that matches every such file that has inline tests."""

_ONLY_FOR_TESTS = re.compile(r"#\[cfg\((?:all\()?test\b")
_RUST_ITEMS = "function_item struct_item enum_item trait_item impl_item mod_item macro_definition const_item"


@dataclass(frozen=True)
class Documentation:
    """A definition's docstring or doc comment. If it has none, this is the empty place where one would go."""

    owner: tuple[str, ...]
    start: int
    end: int
    text: str

    @property
    def has_examples(self) -> bool:
        if self.text.startswith("//"):
            return any(
                not re.search("text|ignore|toml|json|sh", kind) for kind in re.findall("```(.*)", self.text)[::2]
            )
        return ">>> " in self.text

    @property
    def without_examples(self) -> str:
        if self.text.startswith("//"):
            return re.sub(r"(//[/!]).*", r"\1 .", self.text)
        return self.text.replace(">>> ", "--> ")


def documentation(source: Source) -> list[Documentation]:
    if source.language is PYTHON:
        return list(_docstrings(source))
    return list(_doc_comments(source)) if source.language is RUST else []


def test_items(source: Source) -> list[Edit]:
    """The edits that cut out the items which Rust compiles only for tests."""
    found: list[Edit] = []
    if source.language is not RUST:
        return found
    for attribute in find(source.root, "attribute_item"):
        is_for_tests = _ONLY_FOR_TESTS.match(attribute.text()) or TEST_ATTRIBUTE.match(attribute.text())
        if is_for_tests and not (found and start_of(attribute) < found[-1].end):
            below = (each for each in attribute.next_all() if each.kind() not in ("attribute_item", "line_comment"))
            found.append(Edit(*extent(next(below, attribute))))
    return found


def with_tests_of(tests: Source, code: Source) -> str:
    """The text of one version of a file, with the inline tests of another version."""
    theirs = {doc.owner: doc for doc in documentation(tests)}
    edits = test_items(code)
    for doc in documentation(code):
        other = theirs.get(doc.owner)
        if other and other.text != doc.text and (other.has_examples or (doc.has_examples and other.text)):
            indent = code.text[code.text.rfind("\n", 0, doc.start) + 1 : doc.start]
            if doc.text or not indent.strip():
                edits.append(Edit(doc.start, doc.end, other.text if doc.text else f"{other.text}\n{indent}"))
    items = [f"\n{tests.text[each.start : each.end]}\n" for each in test_items(tests)]
    return "".join([edited(code.text, edits), *items])


def _docstrings(source: Source) -> Iterator[Documentation]:
    for node in [source.root, *find(source.root, "function_definition class_definition")]:
        for first in named_children(node.field("body") or node)[:1]:
            start = start_of(first)
            end = end_of(first) if is_docstring(first) else start
            owner = source.qualified_name(node) or (PurePosixPath(source.path).stem,)
            yield Documentation(owner, start, end, source.text[start:end])


def _doc_comments(source: Source) -> Iterator[Documentation]:
    top = [each for each in source.root.children() if each.text().startswith("//!")]
    places: list[tuple[tuple[str, ...], list[SgNode], int]] = [((PurePosixPath(source.path).name,), top, 0)]
    for node in find(source.root, _RUST_ITEMS):
        comments = [each for each in attributes_of(node) if each.text().startswith("///")]
        places.append((source.qualified_name(node), comments, extent(node)[0]))
    for owner, comments, empty in places:
        start = start_of(comments[0]) if comments else empty
        text = source.text[start : end_of(comments[-1])].rstrip() if comments else ""
        yield Documentation(owner, start, start + len(text), text)
