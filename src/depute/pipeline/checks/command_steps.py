"""Splits a check's command into steps, and decides whose failure counts. Bash reports only the last step's status."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ast_grep_py import SgNode, SgRoot

_PIPES = ("|", "|&")
_BRANCHING = ("if_statement", "case_statement")
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")
_GROUPS = ("compound_statement", "subshell")

_TEST = re.compile(r"(?:! +)?(?:\[\[?|test|\(\(|command -v|which|type|hash)\s")
_ASSERTION = re.compile(r"!\s|(?:\[\[?|test|grep|diff|cmp)\s")
_JUMP = re.compile(r"(?:^|[;{(\n])\s*(?:(?:exit|return|break|continue|false)\b|\w+=\S*\s*(?:$|[;})]))")
_NOTHING = re.compile(r"(?:true|:|exit 0)$")
_PRINTING = re.compile(r"(?:echo|printf)\b")
_STATUS = re.compile(r"\$\{?\?|PIPESTATUS")
_SAVED_STATUS = re.compile(r"""\w="?\$\{?(?:\?|PIPESTATUS)""")
_NO_VERDICT = re.compile(r"\(\(|(?:let|kill|shift|unset)\s")
_HOUSEKEEPING = re.compile(
    r"(?:echo|printf|true|exit|cd|popd|rm|mv|cp|cat|touch|kill|wait|export|set|unset|deactivate)\b|:$|\w+=\S*$"
)


@dataclass(frozen=True)
class Stage:
    """One command of a pipe, with its redirections."""

    node: SgNode
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Step:
    """One command or pipe, between `;`, `&&`, `||` and line ends."""

    stages: Sequence[Stage]
    text: str
    counts: bool
    """Whether the step's failure fails the check, because the command does not handle it."""
    stages_count: bool
    """Whether a failure in an earlier stage of the pipe fails the check too."""
    has_fallback: bool
    """Whether another command runs in this one's place if it fails, as in `which x || install x`."""
    is_expected: bool
    """Whether the step checks something, and should run whenever no earlier step fails."""

    def holds(self, other: "Step") -> bool:
        return self is not other and self.stages[0].start <= other.stages[0].start < self.stages[-1].end

    @property
    def is_container(self) -> bool:
        return _is_container(self.stages)

    @property
    def is_loop(self) -> bool:
        return self.stages[0].node.kind() in _LOOPS

    @property
    def has_heredoc(self) -> bool:
        return _has_heredoc(self.stages)


def steps_of(command: str) -> list[Step] | None:
    """The steps that bear on the result, outer ones before inner ones. None if the command can't be parsed."""
    root = SgRoot(command, "bash").root()
    if _is_broken(root):
        return None
    finder = _Finder(command)
    finder.block(root, is_certain=True, is_handled=False)
    for function in reversed(root.find_all(kind="function_definition")):
        finder.function(function, root)
    return finder.steps


@dataclass
class _Finder:
    """Walks a command's syntax tree and collects its steps."""

    command: str
    steps: list[Step] = field(default_factory=list)
    lines_count: bool = True
    """False after `set +e`."""
    pipes_count: bool = True
    """False after `set +o pipefail`."""

    def block(self, node: SgNode, *, is_certain: bool, is_handled: bool) -> None:
        """Find the steps in a list of statements.

        `is_handled` means that the command deals with the list's own status.
        """
        statements = list(_statements(node))
        is_cleaning_up = False
        for statement, following in zip(statements, [*statements[1:], None], strict=False):
            text, after = statement.text(), following.text() if following else ""
            self._note_options(text)
            is_read = bool(_STATUS.search(after)) and not _PRINTING.match(after) and after != "exit $?"
            is_ignored = (is_cleaning_up or not self.lines_count) and bool(following) and not is_read
            # Anything put between a pipe and the reading of PIPESTATUS would overwrite it.
            if not is_ignored and "PIPESTATUS" not in text + after and not _is_in_background(statement):
                self._statement(statement, is_certain, is_read or (is_handled and not following))
            is_cleaning_up |= statement.kind() != "function_definition" and bool(_SAVED_STATUS.search(text))

    def function(self, definition: SgNode, root: SgNode) -> None:
        """Find the steps of a function, unless it is also called as a condition, as after `if`."""
        body = definition.children()[-1]
        name = (definition.field("name") or definition).text()
        calls = {call.range().start.index for call in root.find_all(kind="command_name") if call.text() == name}
        if calls and calls <= {stage.start for step in self.steps if step.counts for stage in step.stages}:
            self.block(body, is_certain=False, is_handled=False)

    def _note_options(self, text: str) -> None:
        if found := re.match(r"set .*?([-+])(?:[a-z]*e[a-z]*\b|o errexit)", text):
            self.lines_count = found[1] == "-"
        if found := re.match(r"set .*?([-+])[a-z]*o pipefail", text):
            self.pipes_count = found[1] == "-"

    def _statement(self, node: SgNode, is_certain: bool, is_handled: bool) -> None:
        pipes, operators = self._split(node)
        texts = [self.command[pipe[0].start : pipe[-1].end] for pipe in pipes]
        if any(_has_heredoc(pipe) for pipe in pipes[:-1]):
            return
        for index, (stages, text) in enumerate(zip(pipes, texts, strict=True)):
            later = operators[index:]
            is_forgiven = "||" in later and bool(_NOTHING.match(texts[-1]))
            is_condition = later[:1] == ["&&"] and _is_condition(text, texts[index + 1 :], later)
            is_certain = is_certain and "||" not in operators[:index]
            if not is_forgiven and not is_condition and stages[0].node.kind() != "function_definition":
                has_fallback = "||" in later and not _JUMP.search(texts[-1])
                self._step(stages, text, is_certain, is_handled or "||" in later, has_fallback)
            is_certain = is_certain and not is_condition

    def _step(self, stages: list[Stage], text: str, is_certain: bool, is_handled: bool, has_fallback: bool) -> None:
        is_negated = stages[0].node.kind() == "negated_command"
        self.steps.append(
            Step(
                stages,
                text,
                counts=not (is_handled or _is_container(stages) or _NO_VERDICT.match(text)),
                stages_count=self.pipes_count and not is_negated,
                has_fallback=has_fallback,
                is_expected=is_certain and not _HOUSEKEEPING.match(text if len(stages) == 1 else stages[-1].text),
            )
        )
        for stage in stages:
            if not is_negated and not stage.text.startswith("(("):
                for body in _bodies(stage.node):
                    self.block(body, is_certain=is_certain and stage.node.kind() in _GROUPS, is_handled=is_handled)

    def _split(self, statement: SgNode) -> tuple[list[list[Stage]], list[str]]:
        """The pipes of a statement, and the `&&` and `||` between them."""
        pipes: list[list[Stage]] = [[]]
        operators = []
        for part in self._flattened(statement):
            if isinstance(part, Stage):
                pipes[-1].append(part)
            elif part not in _PIPES:
                operators.append(part)
                pipes.append([])
        return pipes, operators

    def _flattened(self, node: SgNode) -> list[Stage | str]:
        """Commands and operators in order. The parser binds a redirection to all that is left of it, unlike bash."""
        start, end = node.range().start.index, node.range().end.index
        if node.kind() in ("list", "pipeline"):
            children = [child for child in node.children() if child.kind() != "comment"]
            return [part for each in children for part in (self._flattened(each) if each.is_named() else [each.text()])]
        if node.kind() == "redirected_statement" and (body := node.field("body")):
            *earlier, last = self._flattened(body)
            assert isinstance(last, Stage)
            return [*earlier, Stage(last.node, last.start, end, self.command[last.start : end])]
        return [Stage(node, start, end, node.text())]


def _is_broken(node: SgNode) -> bool:
    """Whether the parser met an error, or had to suppose a token that is missing."""
    if node.kind() == "ERROR" or (not node.is_named() and not node.text()):
        return True
    return any(map(_is_broken, node.children()))


def _statements(block: SgNode) -> Iterator[SgNode]:
    """The statements of a block, without the condition or the patterns that come before them."""
    opening = {"if_statement": "then", "elif_clause": "then", "case_item": ")"}.get(block.kind())
    for child in block.children():
        if opening:
            opening = None if child.kind() == opening else opening
        elif child.is_named() and child.kind() not in ("comment", "elif_clause", "else_clause"):
            yield child


def _bodies(node: SgNode) -> list[SgNode]:
    parts = [each for each in node.children() if each.kind() in ("do_group", "elif_clause", "else_clause", "case_item")]
    return [node, *parts] if node.kind() in (*_GROUPS, "if_statement") else parts


def _is_condition(text: str, later_texts: list[str], later_operators: list[str]) -> bool:
    """Whether a step before `&&` only asks something, as in `[ -f .env ] && . ./.env` or `grep -q x f && exit 1`."""
    reach = later_operators.index("||") if "||" in later_operators else len(later_operators)
    consequence = later_texts[reach - 1]
    return bool(_JUMP.search(consequence) or (_TEST.match(text) and not _ASSERTION.match(consequence)))


def _is_container(stages: Sequence[Stage]) -> bool:
    """Whether this is an `if`, a loop or a group, which is judged by the steps inside and not by its own status."""
    return len(stages) == 1 and stages[0].node.kind() in (*_BRANCHING, *_LOOPS, "compound_statement")


def _is_in_background(statement: SgNode) -> bool:
    following = statement.next()
    return following is not None and following.kind() == "&"


def _has_heredoc(stages: Sequence[Stage]) -> bool:
    """Whether a step ends with a here-document, after whose last line nothing may be added."""
    redirected = (node for stage in stages for node in stage.node.ancestors() if node.kind() == "redirected_statement")
    ends = {stage.end for stage in stages}
    return any(
        child.kind() == "heredoc_redirect" and node.range().end.index in ends
        for node in redirected
        for child in node.children()
    )
