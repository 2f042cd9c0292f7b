"""Finds an issue's dependencies in its text, such as "Depends on #3, #4" or "Blocked by #5"."""

import re
from collections.abc import Iterator

from markdown_it.token import Token

from depute.forges.address import Address
from depute.forges.markup import MARKDOWN, REFERENCE

_PHRASE = re.compile(
    r"(?P<negation>(?:\bnot|n['\u2019]t|\bno longer|\bnever|\bno)\s+(?:\w+\s+)?)?"
    r"\b(?:depend(?:s|ent|ing)?[ -](?:up)?on|blocked[ -](?:by|on)|dependenc(?:y|ies)|requires)\b",
    re.IGNORECASE,
)
_FILLER = r"(?:[ \t:,;&+/-]|\b(?:and|also|both|issues?|PRs?|pull requests?)\b)"
# The next reference in a list. The list may wrap after a comma, a colon or "and", and a remark in brackets may follow
# each reference.
_NEXT = re.compile(
    rf"(?:{_FILLER}|(?<=[,:])\n|(?<=and)\n)*({REFERENCE})(?:#[\w-]+|\b)(?: *\([^()#]*\))?", re.IGNORECASE
)
_CHECKBOX = re.compile(r"^\[[ xX]\] *")


def depends_on(body: str, address: Address) -> list[int]:
    """Return the numbers of the issues that `body` depends on, in order.

    Code, quotations, HTML comments, struck-out text and other repositories' issues are ignored.
    """
    references: list[str] = []
    # The list depth of a line like "Depends on:", whose references follow in the next blocks.
    intro_depth: int | None = None
    for depth, line in _blocks(body):
        if intro_depth is not None:
            references += _references(_CHECKBOX.sub("", line))
            if depth <= intro_depth:
                intro_depth = None
        for phrase in _PHRASE.finditer(line):
            if not phrase["negation"]:
                rest = line[phrase.end() :]
                references += _references(rest.lstrip(": \n"))
                if not rest.strip(": "):
                    intro_depth = depth
    numbers = (address.find_number(re.sub(r"(?i)^(GH-|!)", "#", reference)) for reference in references)
    return list(dict.fromkeys(number for number in numbers if number))


def _references(text: str) -> Iterator[str]:
    position = 0
    while found := _NEXT.match(text, position):
        yield found[1]
        position = found.end()


def _blocks(body: str) -> Iterator[tuple[int, str]]:
    """Yield the list depth and the text of each paragraph, heading and table cell outside a quotation."""
    depth = quotes = 0
    for token in MARKDOWN.parse(body):
        if token.tag == "li":
            depth += token.nesting
        elif token.tag == "blockquote":
            quotes += token.nesting
        if token.children and not quotes:
            yield depth, "".join(_plain_text(token.children))


def _plain_text(tokens: list[Token]) -> Iterator[str]:
    """Yield the plain text of inline tokens, without struck-out text. A link to an issue yields its target."""
    struck_out, in_issue_link = 0, False
    for token in tokens:
        if token.tag == "s":
            struck_out += token.nesting
        elif token.tag == "a":
            target = re.match(REFERENCE, str(token.attrs.get("href", "")))
            in_issue_link = target is not None
            if target and not struck_out:
                yield target[0]
        elif not struck_out and not in_issue_link:
            if token.tag == "br":
                yield "\n"
            elif token.type == "text":
                yield token.content
