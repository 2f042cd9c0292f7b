"""Reads "Depends on #3, #4" from an issue, in the ways that people type it."""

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
# A line goes on after a comma or "and", and a remark in brackets may follow each reference.
_NEXT = re.compile(
    rf"(?:{_FILLER}|(?<=[,:])\n|(?<=and)\n)*({REFERENCE})(?:#[\w-]+|\b)(?: *\([^()#]*\))?", re.IGNORECASE
)
_CHECKBOX = re.compile(r"^\[[ xX]\] *")


def depends_on(body: str, address: Address) -> list[int]:
    """The numbers, in order. Code, quotations, comments, struck text and other repositories' issues don't count."""
    references: list[str] = []
    listing: int | None = None  # The depth of a line that ended with the phrase, and so announced a list.
    for depth, line in _blocks(body):
        if listing is not None:
            references += _references(_CHECKBOX.sub("", line))
            listing = listing if depth > listing else None
        for phrase in _PHRASE.finditer(line):
            if not phrase["negation"]:
                rest = line[phrase.end() :]
                references += _references(rest.lstrip(": \n"))
                listing = listing if rest.strip(": ") else depth
    numbers = (address.find_number(re.sub(r"(?i)^(GH-|!)", "#", reference)) for reference in references)
    return list(dict.fromkeys(number for number in numbers if number))


def _references(words: str) -> Iterator[str]:
    position = 0
    while found := _NEXT.match(words, position):
        yield found[1]
        position = found.end()


def _blocks(body: str) -> Iterator[tuple[int, str]]:
    """The words of each paragraph, heading and cell, and how many lists it is in."""
    depth = quotes = 0
    for token in MARKDOWN.parse(body):
        depth += token.nesting if token.tag == "li" else 0
        quotes += token.nesting if token.tag == "blockquote" else 0
        if token.children and not quotes:
            yield depth, "".join(_words(token.children))


def _words(tokens: list[Token]) -> Iterator[str]:
    hidden, in_issue_link = 0, False
    for token in tokens:
        if token.tag == "s":
            hidden += token.nesting
        elif token.tag == "a":
            target = re.match(REFERENCE, str(token.attrs.get("href", "")))
            in_issue_link = target is not None
            yield target[0] if target and not hidden else ""
        elif not hidden and not in_issue_link:
            yield "\n" if token.tag == "br" else token.content if token.type == "text" else ""
