"""Cuts a reference file by its table of sections and roles, so that each role reads only what concerns it."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from depute.errors import UsageError
from depute.text import suggestion

_NUMBERED = re.compile(r"§?\s*(\d+(?:\.\d+)*)(?:[.):]\s*|\s+|$)(.*)")


@dataclass(frozen=True)
class _Section:
    title: str
    text: str


def cut(name: str, text: str, roles: Collection[str]) -> dict[str, str]:
    """What each role gets of the reference file `name`."""
    blocks = SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(text)).children
    matrix = _matrix(blocks, roles)
    if matrix is None:
        return dict.fromkeys(roles, text.strip())
    header, *rows = ([_plain(cell) for cell in row.children] for part in matrix.children for row in part.children)
    columns = [column.casefold() for column in header]
    sections = _sections([block for block in blocks if block is not matrix], text.split("\n"))
    wanted = {
        (column, _find(name, row[0], sections))
        for row in rows
        if row[0]
        for column, cell in zip(columns, row, strict=True)
        if cell
    }
    return {role: "\n\n".join(s.text for s in sections if (role, s) in wanted) for role in roles}


def _matrix(blocks: list[SyntaxTreeNode], roles: Collection[str]) -> SyntaxTreeNode | None:
    """The first table of sections and roles, if it is above the second `##` heading. A title may come first."""
    headings = 0
    for block in blocks:
        headings += block.type == "heading" and block.tag == "h2"
        if headings > 1:
            break
        if block.type == "table":
            first, *others = (_plain(cell).casefold() for cell in block.children[0].children[0].children)
            if first == "section" and set(others) & set(roles):  # With no role, it is a table of contents.
                return block
    return None


def _sections(blocks: list[SyntaxTreeNode], lines: list[str]) -> list[_Section]:
    headings = [
        (block, block.map[0]) for block in blocks if block.type == "heading" and block.tag <= "h2" and block.map
    ]
    ends = [*(line for _, line in headings[1:]), len(lines)]
    return [
        _Section(_plain(heading), "\n".join(lines[start:end]).strip())
        for (heading, start), end in zip(headings, ends, strict=False)
        if heading.tag == "h2"
    ]


def _find(name: str, label: str, sections: list[_Section]) -> _Section:
    number, title = _split(label)
    for section in sections:
        own_number, own_title = _split(section.title)
        if (number == own_number) if number and own_number else (title == own_title):
            return section
    hint = suggestion(label, (section.title for section in sections))
    raise UsageError(f'{name}: the Section table names "{label}", and no ## heading matches it. {hint}')


def _split(label: str) -> tuple[str, str]:
    match = _NUMBERED.fullmatch(label)
    return (match[1], match[2].casefold()) if match else ("", label.casefold())


def _plain(node: SyntaxTreeNode) -> str:
    return "".join(part.content for part in node.walk() if part.type in ("text", "code_inline")).strip()
