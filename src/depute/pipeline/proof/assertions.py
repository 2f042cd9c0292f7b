"""Whether a test looks at what the code does. One that only calls it can fail by crashing, and proves nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ast_grep_py import SgNode

from depute.pipeline.proof.cases import Case
from depute.pipeline.proof.languages import GO, JAVA, PYTHON, RUST, Language, is_javascript
from depute.pipeline.proof.syntax import (
    Edit,
    Source,
    end_of,
    find,
    name_of,
    named_children,
    replacing,
    start_of,
    statements_of,
)

_CALLEES = {
    "python": r"assert|\b(?:raises|warns|deprecated_call|fail\w*|expect|check\.\w+|verify|fnmatch_lines)$"
    r"|regression\.check$|\.should\b",
    "javascript": r"assert|^expect\w*\b.*\.|\.(?:should|must|expect)\b|snapshot"
    r"|^(?:(?:not)?(?:deep)?(?:strict)?equals?|ok|is|throws|rejects|match|fail|doesNot\w+)$"
    r"|^(?:t|tap|test)\.(?!(?:end|plan|log|comment|pass|teardown|timeout|test|skip|todo|diagnostic)$|mock|context)",
    "go": r"^(?:t\w?|b|f|s\.T\(\))\.(?:Error|Fatal|Fail)|^(?:assert|require|is)\.|^panic$|\bExpect\(|Assert$|^c\.Check$"
    r"|^(?:s|suite)\.(?:Equal|Require|No|Nil|True|False|Len|Error|Contains|Empty|Zero|Panics|Elements|Greater|Less)",
    "rust": r"assert|^(?:panic|unreachable)$|\.(?:unwrap_err|expect_err)$",
    "java": r"assert|^(?:verify|fail|expect)|\.andExpect$",
    "ruby": r"^(?:assert|refute|flunk|expect|is_expected|raise$)|\b(?:should|must_|wont_)",
}
"""For each language, what is called to make an assertion."""

_STATEMENTS = {PYTHON: "assert_statement raise_statement", JAVA: "assert_statement throw_statement"}
_DECLARED = re.compile(r"should_panic|expected\s*=\s*\w+\.class|// (?:Unordered o|O)utput:|filter\w*\(\s*['\"]error")
"""An expectation that a test declares, where others call a function."""
_DECLARES_A_TEST = re.compile(r"(?:\w+\.)?(?:test|it)(?:\.(?:only|serial))?")
_EXAMPLE_LOOKS = re.compile(
    r"(?m)^[ \t]*(?:>>>|\.\.\.) .*\n[ \t]*(?!>>>|\.\.\.|\"\"\"|''')\S|assert|should_panic|compile_fail"
)
"""A doctest with an expected output, or an example in either language that asserts."""


class Assertions:
    """Finds the assertions of tests, also those that they make through the suite's own helpers."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = list(sources)
        self._verdicts: dict[tuple[str, str], bool] = {}

    def has_assertion(self, case: Case, first_line: int = 0) -> bool:
        """Whether the test asserts anything, on this line or below it."""
        if case.node is None:
            return bool(_EXAMPLE_LOOKS.search(case.text))
        return bool(_DECLARED.search(case.text) or self._from(case, first_line))

    def fail_before_assertion(self, case: Case, first_line: int = 0) -> Edit | None:
        """An edit that makes the test fail if it gets as far as its assertion. None if there is no place for one."""
        source = case.source
        if case.node is None:
            if source.language is not PYTHON:
                return None
            start = case.start + case.text.index(">>> ") + len(">>> ")
            return Edit(start, start, "0/0; ")
        if case.body is None or "should_panic" in case.text:
            return None
        return self._before_assertion(case, case.body, first_line, _failure(case))

    def end_before_assertion(self, case: Case, first_line: int = 0) -> Edit | None:
        """An edit that ends the test just before its assertion. None if there is no place for one."""
        if case.body is None or (function := case.body.parent()) is None:
            return None
        return self._before_assertion(case, case.body, first_line, case.source.language.early_returns(function)[0])

    def _before_assertion(self, case: Case, body: SgNode, first_line: int, new: str) -> Edit | None:
        if is_javascript(case.source.language) and body.kind() != "statement_block":
            return replacing(body, f"{{ {new} }}")
        first = next(map(start_of, self._from(case, first_line)), 0)
        statement = next((each for each in statements_of(body) if end_of(each) > first), None)
        return case.source.before(statement, new) if statement else None

    def _from(self, case: Case, first_line: int) -> list[SgNode]:
        assert case.node
        found = self._in(case.body or case.node, case.source)
        if case.body is None and not found:  # A macro or a function that is defined elsewhere does the testing.
            names = re.findall(r"\w+", case.node.text())
            is_unknown = case.source.language is RUST and names[0] not in self._helpers
            found = [case.node] if is_unknown or any(self._helper_asserts(n, case.source) for n in names) else []
        return [each for each in found if each.range().end.line >= first_line]

    def _in(self, body: SgNode, source: Source) -> list[SgNode]:
        language = source.language
        kinds = "throw_statement" if is_javascript(language) else _STATEMENTS.get(language, "")
        found = [each for each in find(body, kinds) if _is_assertion(each, body, language)]
        found += [call for call in find(body, language.calls) if self._asserts(call, source)]
        if is_javascript(language):  # Chai's assertions may end in a property.
            members = find(body, "member_expression")
            found += [each for each in members if re.fullmatch(r"expect\(\w.*\)\.to|.*\.should", each.text(), re.S)]
        return sorted(found, key=start_of)

    def _asserts(self, call: SgNode, source: Source) -> bool:
        language, callee = source.language, _callee(call)
        name = re.split(r"\.|::", callee)[-1]
        is_own = name == callee or re.match(r"(?:self|this|cls|s|super\(\))\.\w+$|\w*(?:util|help|common)", callee)
        if is_own and name in self._helpers:
            return self._helper_asserts(name, source)
        pattern = _CALLEES.get("javascript" if is_javascript(language) else language.name, "assert")
        if re.search(pattern, _with_handle_as_t(callee, call, language), re.IGNORECASE | re.DOTALL):
            return not (re.search("assert|expect", callee) and _is_constant(call))
        # In Go, whatever is handed the test may fail it.
        return language is GO and bool(re.match(r"\(\s*t\s*,", call.text().removeprefix(callee)))

    def _helper_asserts(self, name: str, caller: Source) -> bool:
        key = (name, caller.path)
        if key not in self._verdicts:
            self._verdicts[key] = False  # Helpers may call each other in a circle.
            defined = self._helpers.get(name, [])
            nearest = [(source, node) for source, node in defined if source is caller] or defined
            self._verdicts[key] = any(
                "assert" in node.text() if node.kind() == "macro_definition" else self._in(node, source)
                for source, node in nearest
            )
        return self._verdicts[key]

    @cached_property
    def _helpers(self) -> dict[str, list[tuple[Source, SgNode]]]:
        found = defaultdict(list)
        for source in self._sources:
            others = "macro_definition" if source.language is RUST else ""
            others = "variable_declarator" if is_javascript(source.language) else others
            for node in find(source.root, f"{source.language.functions} {others}"):
                if node.kind() != "variable_declarator" or ".macro(" in node.text():
                    found[name_of(node)].append((source, node))
        return dict(found)


def _failure(case: Case) -> str:
    """A panic would end the run of a whole Go package, so the test is failed through its own parameter."""
    language = case.source.language
    handle = re.search(r"\((\w+) \*testing\.", case.text) if language is GO else None
    return f"if true {{ {handle[1]}.FailNow() }};" if handle else language.failure


def _callee(call: SgNode) -> str:
    if callee := call.field("function") or call.field("macro"):
        return callee.text()
    parts = (call.field(field) for field in ("object", "receiver", "name", "method"))
    return ".".join(each.text() for each in parts if each)


def _with_handle_as_t(callee: str, call: SgNode, language: Language) -> str:
    """The callee, with the object that a runner hands to a test or subtest under its usual name."""
    receiver, _, method = re.sub(r"\[['\"](\w+)['\"]\]", r".\1", callee).partition(".")
    for function in [up for up in call.ancestors() if up.kind() in language.functions.split()]:
        parameters = function.field("parameters") or function.field("parameter")
        if parameters and method and re.match(rf"\(?\s*{re.escape(receiver)}\b", parameters.text()):
            around = next((up for up in function.ancestors() if up.kind() == "call_expression"), None)
            is_given_to_a_test = around and is_javascript(language) and _DECLARES_A_TEST.fullmatch(_callee(around))
            if is_given_to_a_test or "testing." in parameters.text():
                return f"t.{method}"
    return callee


def _is_assertion(statement: SgNode, body: SgNode, language: Language) -> bool:
    """A callback's or a test double's error is the test's input. One that is raised on a condition is a verdict."""
    if statement.kind() == "assert_statement":
        return not _is_constant(statement)
    inner = [up.kind() for up in statement.ancestors() if start_of(up) >= start_of(body) and up != body]
    if set(inner) & set(language.functions.split()):
        return False
    if re.search(r"Assertion|[Ff]ail", statement.text()):
        return True
    is_helper = body.kind() in language.functions.split()
    return bool({"if_statement", "try_statement"} & set(inner)) and not (is_helper and language is PYTHON)


def _is_constant(assertion: SgNode) -> bool:
    """Whether it is given only literals, as in `assert True`. A false one marks a line that must not be reached."""
    given = "".join(re.findall(r"(?s)[(\s].*", assertion.text())[:1])
    given = re.sub(r"""(?s)"[^"{$]*"|'[^'{$]*'|(?<=\))\s*(?:\.\w+)+""", "0", given)
    words = set(re.findall(r"[^\W\d]\w*", re.sub(r"\b\d\w*", "", given)))
    has_arguments = bool(re.search(r"\w", given))
    is_zero = assertion.kind() == "assert_statement" and named_children(assertion)[0].text() == "0"
    return has_arguments and not is_zero and words <= {"True", "true", "None", "null", "nil", "is"}
