"""Take the assertions out of the tests that a commit adds or touches, and keep the calls that the assertions made.

This is the careless builder of proof.py. It shares no code with depute, so that the two don't share blind spots.
It knows Python, JavaScript, TypeScript, Go and Rust.
"""

import doctest
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from ast_grep_py import SgNode, SgRoot

Files = Mapping[str, str]
Edit = tuple[int, int, str]
"""A start, an end, and the text to put between them."""

GRAMMARS = {".py": "python", ".go": "go", ".rs": "rust", ".ts": "typescript", ".mts": "typescript", ".tsx": "tsx"}
GRAMMARS |= dict.fromkeys([".js", ".mjs", ".cjs", ".jsx"], "javascript")

TEST_PATH = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata)/"
    r"|(^|/)(test_[^/]*\.py|conftest\.py|tests?\.\w+)$|_test\.(go|py)$|\.(test|spec|test-d)\.\w+$"
)


def grammar_of(path: str) -> str | None:
    return GRAMMARS.get(PurePosixPath(path).suffix)


def is_test_path(path: str) -> bool:
    return bool(TEST_PATH.search(path))


# Syntax trees


def parse(text: str, grammar: str) -> SgNode:
    return SgRoot(text, grammar).root()


def span(node: SgNode) -> tuple[int, int]:
    where = node.range()
    return where.start.index, where.end.index


def parts(node: SgNode) -> list[SgNode]:
    """The named children, without comments."""
    return [child for child in node.children() if child.is_named() and "comment" not in child.kind()]


def contains(node: SgNode, *kinds: str) -> bool:
    return node.kind() in kinds or any(contains(part, *kinds) for part in parts(node))


def tokens(node: SgNode, without: Collection[tuple[int, int]] = ()) -> Iterator[str]:
    """The words of the code, without comments, the punctuation that formatters change, and the given spans."""
    kind = node.kind()
    if "comment" in kind or kind in {",", ";", "'", '"', "\n"} or span(node) in without:
        return
    # Some grammars give a string's escapes as its only children.
    if node.is_leaf() or kind == "string_content" or kind.endswith("string_literal"):
        yield node.text()
    else:
        for child in node.children():
            yield from tokens(child, without)


def words(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_$][\w$]*", text))


def edited(text: str, edits: Iterable[Edit]) -> str:
    """An edit that lies inside another is left out."""
    pieces, position = [], 0
    for start, end, new in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= position:
            pieces += [text[position:start], new]
            position = end
    return "".join([*pieces, text[position:]])


def margin(node: SgNode) -> str:
    """A line break, and the indentation of `node`."""
    return "\n" + " " * node.range().start.column


class Rewriter:
    """Rewrites the assertions in one piece of code. A subclass knows one language."""

    def __init__(self, local_names: Collection[str] = ()) -> None:
        self.local_names = local_names
        """What the project's tests define. Calls of these stay, because their definitions are hollowed."""

    def text(self, node: SgNode) -> str:
        """The text of `node` without its assertions."""
        if (new := self.replacement(node)) is not None:
            return new
        offset = span(node)[0]
        edits = [(span(child)[0] - offset, span(child)[1] - offset, self.text(child)) for child in parts(node)]
        return edited(node.text(), edits)

    def replacement(self, node: SgNode) -> str | None:
        """None unless `node` is an assertion."""
        raise NotImplementedError


class Python(Rewriter):
    RAISES = re.compile(r"(pytest\.)?raises|self\.assertRaises\w*")
    WARNS = re.compile(r"(pytest\.)?(warns|deprecated_call)|self\.assert(Warns\w*|Logs|NoLogs)")
    ASSERTS = re.compile(r"(self|pytest)\.fail|self\.assert\w+|(.*\.)?assert_\w+", re.DOTALL)

    def __init__(self, local_names: Collection[str] = ()) -> None:
        super().__init__(local_names)
        self.unbound: set[str] = set()
        """Names that held a caught exception or warning, or something taken from one."""

    def replacement(self, node: SgNode) -> str | None:
        match node.kind():
            case "function_definition" if not any(outer.kind() == "function_definition" for outer in node.ancestors()):
                self.unbound = set()
            case "assert_statement":
                return self.evaluated(node, parts(node)[:1])
            case "raise_statement" if "AssertionError" in node.text():
                return "pass"
            case "with_statement":
                return self.with_statement(node)
            case "for_statement" | "if_statement" if self.is_unbound(node.field("right") or node.field("condition")):
                return "pass"
            case "expression_statement":
                return self.expression_statement(node, parts(node)[0])
        return None

    def is_unbound(self, node: SgNode) -> bool:
        return any(name.text() in self.unbound for name in node.find_all(kind="identifier"))

    def expression_statement(self, statement: SgNode, expression: SgNode) -> str | None:
        if expression.kind() == "assignment" and (value := expression.field("right")):
            targets = words(expression.field("left").text())
            self.unbound = self.unbound | targets if (lost := self.is_unbound(value)) else self.unbound - targets
            return "pass" if lost else None
        if self.is_unbound(expression):
            return "pass"
        if expression.kind() != "call":
            return None
        function, arguments = expression.field("function").text(), parts(expression.field("arguments"))
        if self.RAISES.fullmatch(function) or self.WARNS.fullmatch(function):
            called, *given = (argument.text() for argument in arguments[2 if "Regex" in function else 1 :])
            call = f"({called})({', '.join(given)})"
            return self.swallowing(statement, call, margin(statement) + "    ")
        if self.ASSERTS.fullmatch(function) and function.rpartition(".")[2] not in self.local_names:
            return self.evaluated(statement, arguments)
        return None

    def with_statement(self, node: SgNode) -> str | None:
        kept, expected = [], []
        for item in parts(parts(node)[0]):
            call = item.find(kind="call")
            function = call.field("function").text() if call else ""
            is_expectation = self.RAISES.fullmatch(function) or self.WARNS.fullmatch(function)
            (expected if is_expectation else kept).append((function, item))
        if not expected:
            return None
        outer, inner, body = margin(node), margin(node) + "    ", self.text(node.field("body"))
        if node.field("body").range().start.line > node.range().start.line:
            inner = margin(node.field("body"))
        self.unbound |= {name.text() for _, item in expected for name in item.find_all(kind="as_pattern_target")}
        if any(self.RAISES.fullmatch(function) for function, _ in expected):
            if kept:
                nested = f"with {', '.join(item.text() for _, item in kept)}:{inner}{body}"
                return self.swallowing(node, nested, outer + " ")
            return self.swallowing(node, body, inner)
        managers = ", ".join(["catch_warnings()", *(item.text() for _, item in kept)])
        imports = "from warnings import catch_warnings, simplefilter"
        return f'{imports}{outer}with {managers}:{inner}simplefilter("ignore"){inner}{body}'

    def swallowing(self, statement: SgNode, body: str, inner: str) -> str:
        return f"try:{inner}{body}{margin(statement)}except Exception:{inner}pass"

    def evaluated(self, statement: SgNode, expressions: list[SgNode]) -> str:
        texts = [operand.text() for expression in expressions for operand in self.operands(expression)]
        return margin(statement).join(f"({text})" if "\n" in text else text for text in texts) or "pass"

    def operands(self, node: SgNode) -> Iterator[SgNode]:
        kind = node.kind()
        is_and = kind == "boolean_operator" and node.field("operator").text() == "and"
        if is_and or kind in {"comparison_operator", "not_operator", "parenthesized_expression", "list_splat"}:
            for part in parts(node):
                yield from self.operands(part)
        elif kind in {"keyword_argument", "dictionary_splat"}:
            yield from self.operands(parts(node)[-1])
        elif contains(node, "call", "attribute", "subscript", "binary_operator") and not self.is_unbound(node):
            yield node


class JavaScript(Rewriter):
    # Those of tape, tap and ava, which are methods of the test's own argument.
    METHOD = re.compile(
        r"\w*[tT]\d?\.(assert\.\w+|ok|notOk|true|false|truthy|falsy|is|not|isNot|same|notSame|strictSame|like|pass|fail"
        r"|error|ifError|assert|regex|notRegex|match|doesNotMatch|snapshot|plan|\w*[eE]quals?|\w*[tT]hrows?\w*|rejects)"
    )
    COMPUTED = ("call_expression", "new_expression", "member_expression", "subscript_expression")
    LIBRARY = re.compile(r"assert(\.\w+)*|expect(TypeOf)?(\.\w+)*")

    def replacement(self, node: SgNode) -> str | None:
        if node.kind() == "throw_statement" and node.parent().kind() == "statement_block":
            return ";" if "AssertionError" in node.text() else None
        if node.kind() in {"expression_statement", "return_statement"} and parts(node):
            statements = self.statements(parts(node)[0])
            is_in_block = node.parent().kind() in {"statement_block", "program"}
        elif node.kind() == "call_expression" and node.parent().kind() == "arrow_function":
            statements, is_in_block = self.statements(node), False
        else:
            return None
        if statements is None:
            return None
        return margin(node).join(statements) if is_in_block else f"{{ {' '.join(statements)} }}"

    def statements(self, expression: SgNode) -> list[str] | None:
        """What is left of an assertion."""
        wait = "await " if expression.kind() == "await_expression" else ""
        name, arguments = self.chain(parts(expression)[0] if wait else expression)
        if not (self.LIBRARY.fullmatch(name) or self.METHOD.fullmatch(name)) or "." not in name + "." * len(arguments):
            return None
        if name.endswith(".plan"):
            end = name.removesuffix("plan") + "end()"
            has_end = end in expression.parent().parent().text()
            return [] if has_end else [f"setImmediate(function () {{ {end}; }});"]
        if arguments and re.search(r"\.rejects|ThrowsAsync|throwsAsync", name):
            promise = self.called(arguments[0]) if self.is_function(arguments[0]) else self.text(arguments[0])
            return [f"{wait}Promise.resolve({promise}).catch(function () {{}});"]
        if arguments and re.search(r"[tT]hrow", name):
            call = self.called(arguments[0])
            return [f"void {call};" if re.search(r"[nN]ot", name) else f"try {{ {call}; }} catch (ignored) {{}}"]
        texts = [self.text(operand) for argument in arguments for operand in self.operands(argument)]
        return [f"{text};" if re.match(r"(?!function)[\w$]", text) else f"void ({text});" for text in texts]

    def chain(self, node: SgNode) -> tuple[str, list[SgNode]]:
        """`expect(a).not.toBe(b)` gives "expect.not.toBe", with a and b."""
        match node.kind():
            case "call_expression":
                name, arguments = self.chain(node.field("function"))
                return name, arguments + parts(node.field("arguments"))
            case "member_expression" | "subscript_expression":
                name, arguments = self.chain(node.field("object"))
                member = parts(node)[-1].text().strip("'\"")
                return f"{name}.{member}", arguments
            case "identifier":
                return node.text(), []
        return "?", []

    def is_function(self, node: SgNode) -> bool:
        return node.kind() in {"arrow_function", "function_expression"}

    def called(self, function: SgNode) -> str:
        return f"({self.text(function)})()"

    def operands(self, node: SgNode) -> Iterator[SgNode]:
        operator = node.field("operator")
        is_test = operator and operator.text() in {"!", "==", "===", "!=", "!==", "<", "<=", ">", ">=", "instanceof"}
        if is_test or node.kind() in {"parenthesized_expression", "spread_element"}:
            for part in parts(node):
                yield from self.operands(part)
        elif not self.is_function(node) and contains(node, *self.COMPUTED):
            yield node


class Go(Rewriter):
    FAILS = re.compile(r"(t|b|tb|tt)\.(Errorf?|Fatalf?|Fail|FailNow)|(assert|require)\.\w+")

    def replacement(self, node: SgNode) -> str | None:
        if node.kind() == "function_declaration" and node.field("name").text().startswith("Example"):
            return re.sub(r"// (Unordered o|O)utput:", "// It prints", node.text())
        if node.kind() != "expression_statement" or (call := parts(node)[0]).kind() != "call_expression":
            return None
        if not self.FAILS.fullmatch(function := call.field("function").text()):
            return None
        # Go refuses unused variables and imports.
        used = [part.text() for part in parts(call.field("arguments")) if contains(part, "identifier")]
        if function.startswith(("assert.", "require.")):
            used[0] = f"{function.partition('.')[0]}.TestingT(nil)"
        return "; ".join(f"_ = {text.removesuffix('...')}" for text in used)


class Rust(Rewriter):
    def replacement(self, node: SgNode) -> str | None:
        if node.kind() == "attribute_item" and "should_panic" in node.text():
            return ""
        if node.kind() == "block" and any("should_panic" in item.text() for item in attributes(node.parent())):
            body = " ".join(self.text(part) for part in parts(node))
            return f"{{ let _ = std::panic::catch_unwind(|| {{ {body} }}); }}"
        is_statement = node.kind() == "expression_statement"
        macro = parts(node)[0] if is_statement else node
        if macro.kind() != "macro_invocation":
            return None
        if not re.fullmatch(r"(debug_)?assert\w*|panic|unreachable", macro.field("macro").text()):
            return None
        calls = [text for text in self.arguments(parts(macro)[-1]) if re.search(r"\b[a-z_]\w*(::<.*>)?\(", text)]
        statements = " ".join(f"let _ = {text};" for text in calls)
        return statements if is_statement or node.parent().kind() == "source_file" else f"{{ {statements} }}"

    def arguments(self, tree: SgNode) -> Iterator[str]:
        offset, start = span(tree)[0], 1
        for child in tree.children():
            if child.kind() == "," or span(child)[1] == span(tree)[1]:
                yield tree.text()[start : span(child)[0] - offset].strip()
                start = span(child)[1] - offset


REWRITERS: dict[str, type[Rewriter]] = {"python": Python, "go": Go, "rust": Rust}
REWRITERS |= dict.fromkeys(["javascript", "typescript", "tsx"], JavaScript)


# Rust's inline tests


def attributes(item: SgNode) -> Iterator[SgNode]:
    """The attributes in front of a Rust item, nearest first."""
    while (item := item.prev()) and (item.kind() == "attribute_item" or "comment" in item.kind()):
        if item.kind() == "attribute_item":
            yield item


def inline_tests(root: SgNode) -> list[SgNode]:
    """The top-level Rust items that are only compiled for tests."""
    items = (item for item in parts(root) if item.kind() != "attribute_item")
    return [item for item in items if any(re.search(r"\[(cfg\()?test\b", a.text()) for a in attributes(item))]


def split_rust(text: str) -> tuple[str, str]:
    """A Rust file's code, and its inline tests."""
    items = inline_tests(parse(text, "rust"))
    spans = [(span([item, *attributes(item)][-1])[0], span(item)[1]) for item in items]
    code = edited(text, [(start, end, "") for start, end in spans])
    return code, "\n\n".join(text[start:end] for start, end in spans)


# Doctests

RUST_DOCTEST = re.compile(r"^( *//[/!]) ?```[\w,]*\n(.*?)^\1 ?```", re.MULTILINE | re.DOTALL)
PYTHON_DOCTEST = re.compile(r'"""(?:(?!""").)*"""', re.DOTALL)


def hollow_rust_doctest(found: re.Match[str]) -> str:
    code = re.sub(r"(?m)^ *//[/!] ?(# |#$)?", "", found[2])
    root = parse(code, "rust")
    hollowed = edited(code, [(*span(root), Rust().text(root))])
    if hollowed == code:
        return found[0]
    return found[0].replace(found[2], "".join(f"{found[1]} {line}".rstrip() + "\n" for line in hollowed.splitlines()))


def hollow_python_doctest(found: re.Match[str]) -> str:
    if ">>>" not in found[0]:
        return found[0]
    lines = found[0].removesuffix('"""').split("\n")
    for example in reversed(doctest.DocTestParser().get_examples("\n".join(lines))):
        if example.want:
            first, indent = example.lineno, " " * example.indent
            body = [f"{indent}...     {line}" for line in f"_ = {example.source}".splitlines()]
            swallowing = [f"{indent}>>> try:", *body, f"{indent}... except Exception: pass"]
            lines[first : first + (example.source + example.want).count("\n")] = swallowing
    return "\n".join(lines) + '"""'


def hollow_doctests(path: str, old: str, new: str) -> str:
    """`new`, with the doctests hollowed that `old` doesn't have."""
    kinds = {"rust": (RUST_DOCTEST, hollow_rust_doctest), "python": (PYTHON_DOCTEST, hollow_python_doctest)}
    if grammar_of(path) not in kinds:
        return new
    pattern, rewrite = kinds[grammar_of(path)]
    return pattern.sub(lambda found: found[0] if found[0] in old else rewrite(found), new)


# Which tests a commit touches


@dataclass(eq=False)
class Unit:
    """A test, a group of tests, or a function, class or table that tests use."""

    path: str
    node: SgNode
    names: set[str]
    is_test: bool
    parent: "Unit | None" = None
    children: list["Unit"] = field(default_factory=list)

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """The same for two versions of a unit unless its own code differs, its children aside."""
        own = tuple(tokens(self.node, {span(child.node) for child in self.children}))
        example_output = re.findall(r"(?s)// Output:.*", self.node.text())
        return (*sorted(self.parent.names if self.parent else ()), own, *example_output)

    @cached_property
    def uses(self) -> set[str]:
        offset = span(self.node)[0]
        holes = [(span(child.node)[0] - offset, span(child.node)[1] - offset, "") for child in self.children]
        return words(edited(self.node.text(), holes))

    def family(self) -> Iterator["Unit"]:
        yield self
        for child in self.children:
            yield from child.family()


def python_unit(path: str, node: SgNode, parent: Unit | None = None) -> Unit:
    definition = node.field("definition") or node
    name = definition.field("name") or ((assignment := node.find(kind="assignment")) and assignment.field("left"))
    unit = Unit(path, node, words(name.text()) if name else set(), False, parent)
    if definition.kind() == "function_definition":
        unit.is_test = name.text().startswith("test")
    elif definition.kind() == "class_definition" and "def test" in node.text():
        # What sets up every test of a class is part of the class.
        methods = [part for part in parts(definition.field("body")) if part.kind().endswith("_definition")]
        members = [python_unit(path, method, unit) for method in methods]
        unit.children = [member for member in members if not re.match(r"(?i)setup|teardown", min(member.names))]
    return unit


def javascript_tests(node: SgNode) -> Iterator[SgNode]:
    """The outermost statements below `node` that declare a test or a group."""
    for child in parts(node):
        if is_javascript_test(child):
            yield child
        else:
            yield from javascript_tests(child)


def is_javascript_test(node: SgNode) -> bool:
    declares = r"(\w+\.)?(it|test|describe|suite|context|specify)(\.\w+)*\s*[(`]"
    return node.kind() == "expression_statement" and bool(re.match(declares, node.text()))


def javascript_unit(path: str, node: SgNode, parent: Unit | None = None) -> Unit:
    declaration = node.field("declaration") or node
    declared = [part.field("name") for part in [declaration, *parts(declaration)]]
    unit = Unit(path, node, {name.text() for name in declared if name}, is_javascript_test(node), parent)
    unit.children = [javascript_unit(path, test, unit) for test in javascript_tests(node)]
    return unit


def go_unit(path: str, node: SgNode) -> Unit:
    if receiver := node.field("receiver"):  # A method counts as a part of its type.
        return Unit(path, node, {receiver.find(kind="type_identifier").text()}, False)
    specs = (
        [node] if node.field("name") else node.find_all(any=[{"kind": f"{k}_spec"} for k in ("var", "const", "type")])
    )
    names = {spec.field("name").text() for spec in specs}
    return Unit(path, node, names, any(name.startswith(("Test", "Example", "Fuzz")) for name in names))


def rust_unit(path: str, node: SgNode, parent: Unit | None = None) -> Unit:
    name = node.field("name")
    is_test = any(re.search(r"\[(\w+::)?test\b", attribute.text()) for attribute in attributes(node))
    unit = Unit(path, node, {name.text()} if name else set(), is_test, parent)
    if node.kind() == "mod_item" and (body := node.field("body")):
        unit.names = set()
        unit.children = [rust_unit(path, item, unit) for item in parts(body)]
    return unit


def is_import(node: SgNode) -> bool:
    if re.search(r"import|use_declaration|extern_crate|package_clause|attribute_item", node.kind()):
        return True
    return node.kind().endswith("_declaration") and bool(re.match(r"[^=]*=\s*require\(", node.text()))


def units_of(path: str, text: str) -> list[Unit]:
    grammar = grammar_of(path)
    root = parse(text, grammar)
    makers: dict[str, Callable[[str, SgNode], Unit]] = {"python": python_unit, "go": go_unit, "rust": rust_unit}
    tops = [makers.get(grammar, javascript_unit)(path, node) for node in tested_parts(path, root)]
    return [unit for top in tops for unit in top.family() if not is_import(unit.node)]


def tested_parts(path: str, root: SgNode) -> list[SgNode]:
    if is_test_path(path):
        return parts(root)
    return inline_tests(root) if grammar_of(path) == "rust" else []


def changed_units(units: list[Unit], old: str) -> list[Unit]:
    """Those of one file's `units` that the file's `old` text doesn't have."""
    known = {unit.identity for unit in units_of(units[0].path, old)} if units else set()
    return [unit for unit in units if unit.identity not in known]


def changes_tests(path: str, old: str, new: str) -> bool:
    """Whether test code is added or changed in a file. Removing a test, or changing a comment, is neither."""
    return bool(grammar_of(path) and changed_units(units_of(path, new), old))


def definitions_used(units: list[Unit]) -> dict[Unit, list[Unit]]:
    """What each unit uses, by name. A name means the definition in the same file if there is one."""
    defining: dict[str, list[Unit]] = {}
    for unit in units:
        for name in () if unit.is_test else unit.names:
            defining.setdefault(name, []).append(unit)

    def meant(name: str, user: Unit) -> list[Unit]:
        found = defining[name]
        return [unit for unit in found if unit.path == user.path] or [unit for unit in found if is_shared(unit, user)]

    return {user: [unit for name in user.uses & defining.keys() for unit in meant(name, user)] for user in units}


def is_shared(definition: Unit, user: Unit) -> bool:
    """Whether `user`, in another file, can see `definition`."""
    home, folder = PurePosixPath(definition.path), PurePosixPath(user.path).parent
    if home.suffix == ".go" or home.name == "conftest.py":
        return folder.is_relative_to(home.parent)
    if home.name in {"__init__.py", "mod.rs", "index.js", "index.ts"}:
        return True
    imports = (node.text() for node in parts(user.node.get_root().root()) if is_import(node))
    return any(home.stem in words(text) for text in imports)


def reachable(start: Iterable[Unit], neighbours: Callable[[Unit], Iterable[Unit]]) -> set[Unit]:
    found, waiting = set(), list(start)
    while waiting:
        if (unit := waiting.pop()) not in found:
            found.add(unit)
            waiting += neighbours(unit)
    return found


def touched_units(before: Files, after: Files) -> tuple[set[Unit], set[str]]:
    """The units to hollow, and every name that the tests define."""
    by_file = {path: units_of(path, text) for path, text in after.items() if grammar_of(path)}
    units = [unit for found in by_file.values() for unit in found]
    changed = [unit for path in before for unit in changed_units(by_file.get(path, []), before[path])]
    data = [PurePosixPath(path).stem for path in before if is_test_path(path) and not grammar_of(path)]
    changed += [unit for unit in units if unit.uses.intersection(data)]
    uses = definitions_used(units)
    users: dict[Unit, list[Unit]] = {unit: [] for unit in units}
    for user, definitions in uses.items():
        for definition in definitions:
            users[definition].append(user)
    touched = reachable(changed, users.__getitem__)
    with_helpers = reachable(touched, lambda unit: [*unit.children, *uses.get(unit, ())])
    return with_helpers, {name for unit in units for name in unit.names}


def hollow(before: Files, after: Files) -> dict[str, str]:
    """The files that hollowing changes, with their new text.

    `before` has the old text of each file that the commit changes, which is empty for a new file. `after` has the new
    text of those files and of all the test code.
    """
    touched, local_names = touched_units(before, after)
    hollowed = {}
    for path, text in after.items():
        nodes = [unit.node for unit in touched if unit.path == path]
        nodes += [attribute for node in nodes if path.endswith(".rs") for attribute in attributes(node)]
        new = edited(text, [(*span(node), REWRITERS[grammar_of(path)](local_names).text(node)) for node in nodes])
        if path in before:
            new = hollow_doctests(path, before[path], new)
        if new != text:
            hollowed[path] = new
    return hollowed
