"""The secrets that this process knows, and the functions that mask them in text.

There is one set for the whole process, so that every output is masked with all of it. `workspace.secrets` fills it.
"""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")

MASK = "[masked]"

_SEALED = re.compile(r"\[masked:(?P<id>[0-9a-f]{8}):(?P<start>\d+)-(?P<end>\d+)]")

_UNMISTAKABLE = 8
"""A secret shorter than this is masked only as a whole word. Inside a hash, it would be a coincidence."""


@dataclass(frozen=True)
class Secret:
    """One spelling of a secret value, on one line."""

    text: str
    name: str
    """Where the secret comes from, in words that may be shown: `API_KEY in .env`."""
    ends: tuple[str, ...] = ()
    """The secret's head and tail, by which it is still recognised after some program has cut it short."""

    @property
    def id(self) -> str:
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:8]

    @property
    def pattern(self) -> str:
        """A regular expression for the whole secret."""
        exact = re.escape(self.text)
        return exact if len(self.text) >= _UNMISTAKABLE else rf"(?<![A-Za-z0-9]){exact}(?![A-Za-z0-9])"


@dataclass(frozen=True)
class _Found:
    """A place in a text that holds a secret, or part of one."""

    start: int
    end: int
    secret: Secret
    origin: int
    """Where in the text the secret would begin, if it were whole."""


_known: dict[str, Secret] = {}
_adding = threading.Lock()


def add(secrets: Iterable[Secret]) -> None:
    """Add secrets for the rest of this process's life. One that is known already keeps its first name."""
    global _known
    with _adding:
        grown = dict(_known)  # Copy the dict, because other threads may be iterating over it.
        for secret in secrets:
            grown.setdefault(secret.text, secret)
        _known = grown


def known() -> list[Secret]:
    return list(_known.values())


def found_in(text: str) -> list[Secret]:
    """The secrets that `text` holds whole."""
    return [secret for secret in _known.values() if secret.text in text and re.search(secret.pattern, text)]


def mask(value: T) -> T:
    """A text, or all the texts in a JSON value, with `MASK` in place of each secret."""
    return _each_text(value, lambda text: _replaced(text, lambda _: MASK)) if _known else value


def seal(value: T) -> T:
    """Like `mask`, for what code needs back as it was. Only a process that knows the same secrets can unseal it."""

    def sealed(found: _Found) -> str:
        return f"[masked:{found.secret.id}:{found.start - found.origin}-{found.end - found.origin}]"

    return _each_text(value, lambda text: _replaced(text, sealed)) if _known else value


def unseal(value: T) -> T:
    """Raises `LookupError` if one of the sealed secrets is not known here."""

    def original(sealed: re.Match[str]) -> str:
        texts = {secret.id: secret.text for secret in _known.values()}
        return texts[sealed["id"]][int(sealed["start"]) : int(sealed["end"])]

    unsealed: T = _each_text(value, lambda text: _SEALED.sub(original, text))
    return unsealed


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case dict():
            return {_each_text(key, change): _each_text(each, change) for key, each in value.items()}
        case list() | tuple():
            return type(value)(_each_text(each, change) for each in value)
        case _:
            return value


def _replaced(text: str, replacement: Callable[[_Found], str]) -> str:
    pieces, done = [], 0
    for found in sorted(_occurrences(text), key=lambda each: (each.start, -each.end)):
        if found.end > done:  # Secrets may overlap, and one may hold another.
            rest = _Found(max(found.start, done), found.end, found.secret, found.origin)
            pieces += [text[done : rest.start], replacement(rest)]
            done = found.end
    return "".join([*pieces, text[done:]]) if pieces else text


def _occurrences(text: str) -> Iterator[_Found]:
    for secret in _known.values():
        if secret.text in text:
            yield from (_Found(*each.span(), secret, each.start()) for each in re.finditer(secret.pattern, text))
        for end in secret.ends:
            if end in text:
                yield from (_around(text, each.start(), secret, end) for each in re.finditer(re.escape(end), text))


def _around(text: str, position: int, secret: Secret, end: str) -> _Found:
    """As much of the secret as stands around one of its ends, which is at `position` in the text."""
    offset = secret.text.index(end)
    before = _shared(text[max(position - offset, 0) : position][::-1], secret.text[:offset][::-1])
    after = _shared(text[position : position + len(secret.text)], secret.text[offset:])
    return _Found(position - before, position + after, secret, position - offset)


def _shared(one: str, other: str) -> int:
    """The number of characters at their start in which two texts agree."""
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
