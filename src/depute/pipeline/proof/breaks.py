"""Ways to break a change: empty one of its functions, or put a small fault on one of its lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from ast_grep_py import SgNode

from depute.pipeline.proof import inline
from depute.pipeline.proof.syntax import (
    Edit,
    Source,
    changed_lines,
    end_of,
    extent,
    find,
    is_docstring,
    name_of,
    named_children,
    replacing,
    start_of,
    statements_of,
)
from depute.pipeline.proof.variants import Variant
from depute.pipeline.state.proof import Break, BreakKind, Outcome
from depute.text import one_line
from depute.workspace.git import readable

SHOWN_LINES = 3

_BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPERATORS = {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "+": "-", "-": "+", "*": "/"}
_OPERATORS |= {"and": "or", "or": "and", "&&": "||", "||": "&&"}
_PLUMBING = re.compile(r"^__\w+__|^(?:module\.)?exports\b|\brequire\(|getLogger|TypeVar")
_BLOCKS = ("block", "statement_block", "statement_list", "compound_statement", "body_statement", "then", "else")


@dataclass(frozen=True, eq=False)
class Fault:
    """One way to break a file, not yet tried."""

    source: Source
    kind: BreakKind
    edit: Edit
    function: str = ""

    @property
    def line(self) -> int:
        return self.source.line_at(self.edit.start)

    @property
    def variant(self) -> Variant:
        return Variant(((self.source, self.edit),))

    def tried(self, outcome: Outcome) -> Break:
        text, edit = self.source.text, self.edit
        start, end = text.rfind("\n", 0, edit.start) + 1, (text + "\n").find("\n", edit.end)
        old, new = (
            text[start:end].split("\n"),
            (text[start : edit.start] + edit.text + text[edit.end : end]).split("\n"),
        )
        removed, added = _shown(old, new), _shown(new, old)
        return Break(readable(self.source.path), self.line + 1, self.kind, outcome, removed, added, self.function)


@dataclass(frozen=True, eq=False)
class Function:
    """A function that the change adds or alters."""

    source: Source
    name: str
    emptyings: list[Fault]
    """The breaks that empty the function: one returns nothing, and another returns something."""
    undo: Edit
    """The break that puts the function back as it was, or empties it if it is new."""
    is_new: bool
    keeps_its_parameters: bool
    start: int
    end: int

    def holds(self, fault: Fault) -> bool:
        return fault.source is self.source and self.start <= fault.edit.start < self.end


def changed_functions(before: Source | None, after: Source) -> list[Function]:
    old = _functions(before) if before else {}
    old_code = {_own_code(before, node) for node in old} if before else set()
    old_text = {name: before.text[slice(*extent(node))] for node, name in old.items()} if before else {}
    signatures = {(name, _parameters(node)) for node, name in old.items()}
    found = []
    for node, name in _functions(after).items():
        if _own_code(after, node) not in old_code and (emptyings := list(_emptyings(after, node, name))):
            undo = Edit(*extent(node), old_text[name]) if name in old_text else emptyings[0].edit
            is_new, is_alike = name not in old_text, (name, _parameters(node)) in signatures
            found.append(Function(after, name, emptyings, undo, is_new, is_alike, *extent(node)))
    return found


def changed_values(before: Source | None, after: Source, *, to_the_old: bool) -> list[Fault]:
    """A fault for each constant that the change sets: its old value if that is wanted, or else another."""
    old = _values(before) if before else {}
    found = []
    for name, value in _values(after).items():
        was = old[name].text() if name in old else None
        if was is None or was.split() != value.text().split():
            edit = replacing(value, was) if was and to_the_old else _other_value(after, value)
            found += [Fault(after, "value", edit, one_line(name, 100))] if edit else []
    return found


def small_faults(before: Source | None, after: Source) -> list[Fault]:
    """Every small fault that can be put on the changed lines."""
    lines, tests = changed_lines(before.text if before else "", after.text), inline.test_items(after)
    return [
        fault
        for fault in [*_negations(after, lines), *_operations(after, lines), *_drops(after, lines)]
        if not any(each.start <= fault.edit.start < each.end for each in tests)
    ]


def spread(faults: Sequence[Fault], most: int) -> list[Fault]:
    """Pick a few faults: of every kind in turn, from all over the change, and at most one on a line."""
    by_kind: dict[BreakKind, list[Fault]] = {}
    for fault in faults:
        by_kind.setdefault(fault.kind, []).append(fault)
    strided = [group[:: max(len(group) // most, 1)] for group in by_kind.values()]
    chosen: dict[tuple[str, int], Fault] = {}
    for turn in zip_longest(*strided):
        for fault in filter(None, turn):
            chosen.setdefault((fault.source.path, fault.line), fault)
    return list(chosen.values())[:most]


def _functions(source: Source) -> dict[SgNode, str]:
    """A file's functions, with their names. An unnamed function literal counts as part of the function around it."""
    kinds, tests = source.language.functions, inline.test_items(source)
    found = {}
    for node in find(source.root, kinds):
        is_part = not name_of(node) and any(up.kind() in kinds.split() for up in node.ancestors())
        if not is_part and not any(each.start <= start_of(node) < each.end for each in tests):
            found[node] = one_line(".".join(source.qualified_name(node)), 100) or "a function"
    return found


def _parameters(function: SgNode) -> str:
    parameters = function.field("parameters") or function.field("declarator") or function.field("parameter")
    return "".join(parameters.text().split()) if parameters else ""


def _values(source: Source) -> dict[str, SgNode]:
    """What is bound to a name outside of functions, unless it holds a function, or is only an import or export."""
    functions, tests, found = source.language.functions, inline.test_items(source), {}
    for node in find(source.root, source.language.bindings):
        name = node.field("name") or node.field("left") or node.field("declarator")
        value = node.field("value") or node.field("right")
        is_inside = any(up.kind() in functions.split() for up in node.ancestors())
        is_a_tests = any(each.start <= start_of(node) < each.end for each in tests)
        if name and value and not (is_inside or is_a_tests or find(value, functions) or _PLUMBING.search(node.text())):
            found[".".join([*source.qualified_name(node.parent() or node), name.text()])] = value
    return found


def _other_value(source: Source, value: SgNode) -> Edit | None:
    if source.language.no_value:
        return replacing(value, source.language.no_value)
    if literal := re.search(r'"[^"\\]+"|\b\d+\b|\btrue\b|\bfalse\b', value.text()):
        other = '""' if '"' in literal[0] else {"true": "false", "false": "true", "1": "2"}.get(literal[0], "1")
        return Edit(start_of(value) + literal.start(), start_of(value) + literal.end(), other)
    return None


def _own_code(source: Source, node: SgNode) -> str:
    """A function's code without the named functions inside it, which are judged separately."""
    inner = [Edit(*extent(each)) for each in find(node, source.language.functions)[1:] if name_of(each)]
    return " ".join([*source.qualified_name(node), source.code(*extent(node), without=inner)])


def _emptyings(source: Source, function: SgNode, name: str) -> Iterator[Fault]:
    """The edits that empty a function. Its body stays behind an early return, so that no import becomes unused."""
    body = function.field("body")
    if body is None or (body.text().endswith("...") and len(source.qualified_name(function)) > 1):
        return  # It is only declared, as in a protocol.
    for early_return in source.language.early_returns(function):
        if body.kind() not in (*_BLOCKS, "constructor_body"):
            edit = replacing(body, f"{{ {early_return} }}" if source.language.has_braces else f"({early_return})")
        elif statements := statements_of(body):
            edit = source.before(statements[0], early_return)
        else:
            edit = Edit(start_of(body), start_of(body))  # It is empty already.
        yield Fault(source, "emptied", edit, name)


def _on(lines: set[int], source: Source, kinds: str) -> Iterator[SgNode]:
    return (node for node in find(source.root, kinds) if node.range().start.line in lines)


def _negations(source: Source, lines: set[int]) -> Iterator[Fault]:
    for node in _on(lines, source, source.language.branches):
        condition = node.field("condition")
        if condition and condition.kind() == "parenthesized_expression":
            condition = next(iter(named_children(condition)), None)
        if condition and not condition.kind().startswith("let_") and "TYPE_CHECKING" not in condition.text():
            text = source.text[start_of(condition) : end_of(condition)]
            yield Fault(source, "negated", replacing(condition, source.language.negation.format(text)))


def _operations(source: Source, lines: set[int]) -> Iterator[Fault]:
    for node in _on(lines, source, source.language.operations):
        for operator in [each for each in node.children() if not each.is_named()][:1]:
            if other := _BOUNDS.get(operator.text()):
                yield Fault(source, "bound", replacing(operator, other))
            elif (other := _OPERATORS.get(operator.text())) and not any(quote in node.text() for quote in "'\"`"):
                yield Fault(source, "operator", replacing(operator, other))


def _drops(source: Source, lines: set[int]) -> Iterator[Fault]:
    """Whether a statement may be dropped.

    A whole `if` may not, nor a name's first binding, without which any run crashes.
    """
    for node in _on(lines, source, source.language.statements):
        parent, inner = node.parent(), named_children(node)[:1]
        is_compound = any(each.field("body") or each.field("consequence") for each in inner)
        target = next((each.field("left") for each in [node, *inner] if each.kind() == "assignment"), None)
        is_binding = target is not None and target.kind() in ("identifier", "pattern_list")
        if parent and parent.kind() in _BLOCKS and not (is_compound or is_binding or is_docstring(node)):
            yield Fault(source, "dropped", replacing(node, source.language.no_statement))


def _shown(lines: list[str], others: list[str]) -> list[str]:
    return [one_line(readable(line), 200) for line in lines if line not in others and line.strip()][:SHOWN_LINES]
