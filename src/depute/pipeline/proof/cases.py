"""The tests in a file: where each stands, what a runner calls it, and how to switch it off."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from depute.pipeline.proof import inline
from depute.pipeline.proof.languages import GO, JAVA, PYTHON, RUBY, RUST, is_javascript
from depute.pipeline.proof.syntax import (
    Edit,
    Source,
    attributes_of,
    end_of,
    extent,
    find,
    name_of,
    named_children,
    replacing,
    start_of,
)
from depute.text import one_line
from depute.workspace.git import readable

_TEST_CALL = re.compile(
    r"(?:x?it|x?test|specify|\w+\.test)"
    r"(?:\.(?:only|skip|serial|concurrent|sequential|failing|fails|each|for|skipIf|runIf))*(?:[(`<].*)?",
    re.DOTALL,
)
_SKIPPED = re.compile(r"(?m)\A(?:x(?:it|test)\b|(?:it|test)[\w.]*\.skip\b)|^\s*(?:@[\w.]*\bskip\b|#\[ignore|@Disabled)")
_PLACEHOLDER = re.compile(r"[$#]\{.*?\}|\$[\w.]+|%[a-zA-Z#$]")
"""What a runner fills in, in the title of a test that is made for each row of a table."""


@dataclass(frozen=True, eq=False)
class Case:
    """One test, as it is written. A runner may make several of it."""

    source: Source
    names: tuple[str, ...]
    """The names of the classes or suites around it, and then its own."""
    start: int
    end: int
    switch_off: Edit
    node: SgNode | None = None
    """None for an example in documentation."""
    body: SgNode | None = None

    @cached_property
    def id(self) -> str:
        return one_line(readable("::".join([self.source.path, *self.names])), 300)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @cached_property
    def code(self) -> str:
        """The test's text, for comparing two versions. An example's comments are part of it."""
        is_example = self.node is None or self.names[-1].startswith("Example")
        return " ".join((self.text if is_example else self.source.code(self.start, self.end)).split())

    @property
    def is_skipped(self) -> bool:
        """Whether it is marked to be skipped everywhere."""
        return bool(_SKIPPED.search(self.text))

    def likeness(self, name: str) -> int:
        """How well a runner's or a model's name for a test matches this test. 0 if it names another."""
        literal = _PLACEHOLDER.sub("", self.names[-1])
        if not self._pattern.search(name):
            return 0
        around = [*self.names[:-1], PurePosixPath(self.source.path).name.partition(".")[0]]
        return 1 + len(literal) + sum(len(each) for each in around if re.search(_as_words(each), name))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(_as_words(self.names[-1]))


def named_by(names: Iterable[str], cases: Sequence[Case]) -> list[Case]:
    """The cases that these names stand for. Each name is taken for those that it resembles most."""
    found: dict[Case, None] = {}
    for name in dict.fromkeys(" ".join(name.split()) for name in names):
        likeness = {case: case.likeness(name) for case in cases}
        if best := max(likeness.values(), default=0):
            found |= {case: None for case in cases if likeness[case] == best}
    return list(found)


def cases_in(source: Source, *, is_test_file: bool) -> list[Case]:
    """A file of the product's own code has only examples in its documentation and, in Rust, inline tests."""
    found = [
        Case(source, doc.owner, doc.start, doc.end, Edit(doc.start, doc.end, doc.without_examples))
        for doc in inline.documentation(source)
        if doc.has_examples
    ]
    if source.language is RUST:
        found += _rust(source, is_test_file)
    elif is_test_file and is_javascript(source.language):
        found += _javascript(source)
    elif is_test_file:
        found += [*_by_name(source), *_java(source), *_ruby(source)]
    return found


def _as_words(title: str) -> str:
    pieces = [re.escape(" ".join(piece.split())) for piece in _PLACEHOLDER.split(title)]
    return rf"(?<!\w){'.*'.join(pieces)}(?!\w)"


def _function(source: Source, node: SgNode, switch_off: Edit) -> Case:
    return Case(source, source.qualified_name(node), *extent(node), switch_off, node, node.field("body"))


def _by_name(source: Source) -> Iterator[Case]:
    pattern = {PYTHON: r"test", RUBY: r"test_", GO: r"(?:Test|Example|Fuzz)(?![a-z]|Main$)"}.get(source.language)
    if pattern is None:
        return
    kinds = source.language.functions
    for node in find(source.root, kinds):
        name = node.field("name")
        if name and re.match(pattern, name.text()) and not any(up.kind() in kinds.split() for up in node.ancestors()):
            yield _function(source, node, replacing(name, f"off_{name.text()}"))


def _java(source: Source) -> Iterator[Case]:
    if source.language is not JAVA:
        return
    for node in find(source.root, "method_declaration"):
        marks = find(named_children(node)[0], "marker_annotation annotation")
        if mark := next((each for each in marks if name_of(each).endswith("Test")), None):
            yield _function(source, node, replacing(mark))


def _rust(source: Source, is_test_file: bool) -> Iterator[Case]:
    """A macro among the items of a test module is taken to write a test, and to be given its name first."""
    modules = inline.test_items(source)
    for node in find(source.root, "function_item macro_invocation"):
        start, end = extent(node)
        switch_off = Edit(start, start, "#[cfg(any())] ")
        if node.kind() == "function_item":
            if any(inline.TEST_ATTRIBUTE.match(each.text()) for each in attributes_of(node)):
                yield _function(source, node, switch_off)
            continue
        is_item = not any(up.kind() in ("function_item", "const_item", "static_item") for up in node.ancestors())
        is_among_tests = is_test_file or any(each.start <= start < each.end for each in modules)
        if is_item and is_among_tests and (name := re.match(r"[\w:]+!\s*[({]\s*(\w+)\s*[,:]", node.text())):
            yield Case(source, (name[1],), start, end, switch_off, node)


def _javascript(source: Source) -> Iterator[Case]:
    """Drop the tests that only hold other tests, since those are suites."""
    calls = [call for call in find(source.root, "call_expression") if _is_javascript_test(call, source)]
    for call, following in zip(calls, [*calls[1:], None], strict=False):
        callee = call.field("function")
        if callee is None or (following and start_of(following) < end_of(call)):
            continue
        around = [up for up in reversed(call.ancestors()) if up.kind() == "call_expression" and _has_title(up)]
        bodies = [each.field("body") for each in _arguments(call) if each.kind() in source.language.functions.split()]
        titles = tuple(map(_title, [*around, call]))
        yield Case(
            source, titles, start_of(call), end_of(call), _skipping(call, callee), call, next(iter(bodies), None)
        )


def _is_javascript_test(call: SgNode, source: Source) -> bool:
    callee, arguments, parent = call.field("function"), _arguments(call), call.parent()
    if not (callee and len(arguments) > 1 and _TEST_CALL.fullmatch(callee.text())):
        return False
    if parent and parent.kind() == "call_expression":  # It is the `each(...)` of the real call.
        return False
    return _has_title(call) or arguments[-1].kind() in source.language.functions.split()


def _skipping(call: SgNode, callee: SgNode) -> Edit:
    """The edit that skips a JavaScript test. `.skip` keeps the file valid, and a subtest takes an option instead."""
    text, start = callee.text(), start_of(callee)
    if re.match(r"x|[\w.]*\.skip\b", text):
        return Edit(start, start)
    if re.match(r"\w+\.test\b", text):
        title, *_, function = _arguments(call)
        return Edit(end_of(title), start_of(function), ", { skip: true }, ")
    plain = re.match(r"\w+(?:\.(?:serial|concurrent|sequential|failing|fails))*", text)
    assert plain
    rest = text[plain.end() :].removeprefix(".only")
    return replacing(callee, f"{plain[0]}.skip{rest}")


def _ruby(source: Source) -> Iterator[Case]:
    if source.language is not RUBY:
        return
    for call in find(source.root, "call"):
        method, block = call.field("method"), call.field("block")
        if method and block and method.text() in ("it", "test", "specify") and not call.field("receiver"):
            around = [up for up in reversed(call.ancestors()) if up.kind() == "call" and _has_title(up)]
            start = start_of(call)
            titles = tuple(map(_title, [*around, call]))
            yield Case(source, titles, start, end_of(call), Edit(start, start, "nil and "), call, block)


def _arguments(call: SgNode) -> list[SgNode]:
    arguments = call.field("arguments")
    return named_children(arguments) if arguments else []


def _has_title(call: SgNode) -> bool:
    return any(each.kind() in ("string", "template_string") for each in _arguments(call)[:1])


def _title(call: SgNode) -> str:
    """A title that is worked out at run time is all placeholder."""
    if not _has_title(call):
        return "${title}"
    return re.sub(r"\\(['\"`\\])", r"\1", _arguments(call)[0].text()[1:-1])
