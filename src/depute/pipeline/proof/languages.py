"""The languages that proof can read: what their grammars call things, and how a function in each returns at once."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ast_grep_py import SgNode


@dataclass(frozen=True)
class Language:
    """One row of the table. Its lists of node kinds are separated by spaces."""

    name: str
    """The name of its grammar in ast-grep."""
    functions: str
    containers: str
    """Classes and the like, whose names qualify those of the functions in them."""
    imports: str
    calls: str
    branches: str
    """The nodes whose `condition` may be negated."""
    operations: str
    statements: str
    """The statements that may be dropped."""
    early_returns: Callable[[SgNode], list[str]]
    """Statements that end this function at once: with nothing, and perhaps another with the opposite of nothing."""
    failure: str
    """A statement that fails a test."""
    bindings: str
    """The nodes that give a name a value."""
    no_value: str = ""
    """The value that stands for nothing. Empty where types forbid one."""
    comments: str = "comment"
    negation: str = "!({})"
    no_statement: str = ";"
    has_braces: bool = True
    loads_files_apart: bool = False
    """Whether one file of tests can be taken away while the others still run."""


def _text(node: SgNode, field: str) -> str:
    found = node.field(field)
    return found.text() if found else ""


def _untyped(nothing: str, something: str) -> Callable[[SgNode], list[str]]:
    def early_returns(function: SgNode) -> list[str]:
        gives_a_value = re.search(r"\breturn +[^\s;]|=> *[^\s{]", function.text())
        return [nothing, something] if gives_a_value else [nothing]

    return early_returns


def _go_returns(function: SgNode) -> list[str]:
    result = function.field("result")
    if result is None:
        return ["if true { return };"]
    types = [result.text()]
    if result.kind() == "parameter_list":
        declared = [each for each in result.children() if each.kind() == "parameter_declaration"]
        types = [_text(each, "type") for each in declared for _ in each.field_children("name") or [each]]
    others = {"bool": "true", "int": "1", "string": '"x"', "error": "struct{ error }{}"}
    zeros = [f"*new({each})" for each in types]
    opposites = [others.get(each, zero) for each, zero in zip(types, zeros, strict=True)]
    return list(dict.fromkeys(f"if true {{ return {', '.join(values)} }};" for values in (zeros, opposites)))


def _rust_returns(function: SgNode) -> list[str]:
    result, default = _text(function, "return_type"), "Default::default()"
    if re.match(r"[\w:]*Result\b", result):
        values = [f"Ok({default})", "unreachable!()"]  # Few types of error have a default.
    elif result.startswith("Option<"):
        values = ["None", f"Some({default})"]
    else:
        values = {"": ["()"], "bool": ["false", "true"]}.get(result, [default])
    return [f"if true {{ return {value}; }}" for value in values]


def _java_returns(function: SgNode) -> list[str]:
    by_type = {"": [""], "void": [""], "boolean": [" false", " true"]}
    by_type |= {number: [" 0", " 1"] for number in ("byte", "short", "char", "int", "long", "float", "double")}
    return [f"if (true) return{value};" for value in by_type.get(_text(function, "type"), [" null"])]


def _c_returns(function: SgNode) -> list[str]:
    if _text(function, "declarator").startswith("*"):
        return ["if (1) return 0;"]
    return ["if (1) return;"] if _text(function, "type") == "void" else ["if (1) return 0;", "if (1) return 1;"]


PYTHON = Language(
    name="python",
    functions="function_definition",
    containers="class_definition",
    imports="import_statement import_from_statement future_import_statement",
    calls="call",
    branches="if_statement elif_clause",
    operations="comparison_operator binary_operator boolean_operator",
    statements="expression_statement raise_statement delete_statement",
    early_returns=_untyped("return", "return True"),
    failure="raise AssertionError",
    bindings="assignment",
    no_value="None",
    negation="not ({})",
    no_statement="pass",
    has_braces=False,
    loads_files_apart=True,
)
JAVASCRIPT = Language(
    name="javascript",
    functions="function_declaration function_expression arrow_function method_definition "
    "generator_function_declaration generator_function",
    containers="class_declaration class",
    imports="import_statement",
    calls="call_expression",
    branches="if_statement ternary_expression",
    operations="binary_expression",
    statements="expression_statement throw_statement",
    early_returns=_untyped("return;", "return true;"),
    failure="if (Date.now()) throw new Error();",
    bindings="variable_declarator assignment_expression",
    no_value="undefined",
    loads_files_apart=True,
)
# The condition keeps the rest of the body reachable, without which the compiler would no longer narrow its types.
TYPESCRIPT = replace(
    JAVASCRIPT,
    name="typescript",
    no_value="undefined as any",
    early_returns=_untyped("if (Date.now()) return undefined as any;", "if (Date.now()) return true as any;"),
)
GO = Language(
    name="go",
    functions="function_declaration method_declaration func_literal",
    containers="",
    imports="import_declaration package_clause",
    calls="call_expression",
    branches="if_statement",
    operations="binary_expression",
    statements="expression_statement assignment_statement inc_statement dec_statement",
    early_returns=_go_returns,
    failure='if true { panic("") };',
    bindings="const_spec var_spec",
    no_statement="",
)
RUST = Language(
    name="rust",
    functions="function_item",
    containers="impl_item trait_item mod_item",
    imports="use_declaration extern_crate_declaration",
    calls="call_expression macro_invocation",
    branches="if_expression",
    operations="binary_expression",
    statements="expression_statement",
    early_returns=_rust_returns,
    failure="if true { panic!() }",
    bindings="const_item static_item",
    comments="line_comment block_comment",
    no_statement="",
)
JAVA = Language(
    name="java",
    functions="method_declaration constructor_declaration",
    containers="class_declaration enum_declaration interface_declaration record_declaration",
    imports="import_declaration package_declaration",
    calls="method_invocation",
    branches="if_statement ternary_expression",
    operations="binary_expression",
    statements="expression_statement throw_statement",
    early_returns=_java_returns,
    failure="if (true) throw new AssertionError();",
    bindings="variable_declarator",
    comments="line_comment block_comment",
)
C = Language(
    name="c",
    functions="function_definition",
    containers="",
    imports="preproc_include",
    calls="call_expression",
    branches="if_statement conditional_expression",
    operations="binary_expression",
    statements="expression_statement",
    early_returns=_c_returns,
    failure="__builtin_trap();",
    bindings="init_declarator",
)
RUBY = Language(
    name="ruby",
    functions="method singleton_method",
    containers="class module",
    imports="",
    calls="call",
    branches="if unless elsif if_modifier unless_modifier conditional",
    operations="binary",
    statements="call assignment operator_assignment",
    early_returns=lambda _: ["return nil", "return true"],
    failure="raise",
    bindings="assignment",
    no_value="nil",
    no_statement="nil",
    has_braces=False,
    loads_files_apart=True,
)

_BY_SUFFIX = {
    ".py": PYTHON,
    **dict.fromkeys([".js", ".jsx", ".mjs", ".cjs"], JAVASCRIPT),
    **dict.fromkeys([".ts", ".mts", ".cts"], TYPESCRIPT),
    ".tsx": replace(TYPESCRIPT, name="tsx"),
    ".go": GO,
    ".rs": RUST,
    ".java": JAVA,
    **dict.fromkeys([".c", ".h"], C),
    ".rb": RUBY,
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix)


def is_javascript(language: Language) -> bool:
    """Whether it is JavaScript or one of its typed dialects."""
    return language.name in ("javascript", "typescript", "tsx")
