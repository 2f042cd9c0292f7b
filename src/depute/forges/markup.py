"""Text on a forge: hidden markers, and other people's words made safe to post."""

import json
import re
from collections.abc import Iterable
from typing import Protocol, TypeVar

from markdown_it import MarkdownIt

from depute import text

BODY_LIMIT = 65_536  # GitHub's, in characters. Gitea takes more.
TITLE_LIMIT = 255  # Gitea's. GitHub takes one more.

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_BREAK = "\N{ZERO WIDTH SPACE}"
_CUT = "\n\n*The rest is left out.*"

_MARKER = re.compile(r"^<!-- depute:([\w-]+) (\{.*\}) -->[ \t\r]*$", re.MULTILINE)
_MARKER_START = re.compile(r"<(?=!--\s*depute:)")
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=[^\s\u200b])")
_HTML = re.compile(r"<(?=[A-Za-z/!?])(?!https?://)|&(?=#\w+;|commat;|num;)")
_URL = r"(?<![^\s(<])https?://[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+/[^\s<>`|()\[\]]*"
_VERBATIM = re.compile(rf"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)|{_URL}")
REFERENCE = r"(?:[\w.-]{1,100}/[\w.-]{1,100})?[#!]\d+|GH-\d+|https?://[^\s<>()\[\]]+/(?:issues|pulls?)/\d+"
_CLOSING = re.compile(
    rf"(?<![A-Za-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(?![A-Za-z0-9.-])"
    rf"(?=[\s:*_~\[(<\\]*(?:{REFERENCE}))",
    re.IGNORECASE,
)


class Post(Protocol):
    """An issue, a pull request or a comment."""

    @property
    def author(self) -> str: ...

    @property
    def body(self) -> str: ...


P = TypeVar("P", bound=Post)


def marked(body: str, kind: str, /, **payload: str) -> str:
    """`body` under a hidden marker, cut to what a forge takes. Its untrusted parts must have been made safe."""
    # No character is left that could end the HTML comment, or mean something if the body became a commit message.
    data = re.sub(r"[<>@#!/-]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(payload, sort_keys=True))
    head = f"<!-- depute:{kind} {data} -->\n\n"
    room = BODY_LIMIT - len(head)
    if len(body) <= room:
        return head + body
    while len(whole := _closed(body) + _CUT) > room:
        # Only between lines, because half of a code span is no longer code.
        body = body[: len(body) - (len(whole) - room)].rpartition("\n")[0]
    return head + whole


def find_marked(posts: Iterable[P], me: str, kind: str) -> list[tuple[P, dict[str, str]]]:
    """Our own posts that have a marker of this kind, each with its payload. Anyone else's marker is just text."""
    return [
        (post, payload)
        for post in posts
        if post.author.casefold() == me.casefold() and (payload := _payload(post.body, kind)) is not None
    ]


def _payload(body: str, kind: str) -> dict[str, str] | None:
    found = _MARKER.search(body)
    if not found or found[1] != kind:
        return None
    try:
        return {key: str(value) for key, value in json.loads(found[2]).items()}
    except ValueError:
        return None


def unmarked(body: str) -> str:
    return _MARKER.sub("", body).strip()


def safe(markdown: str, limit: int = 20_000) -> str:
    """Untrusted Markdown as blocks of their own: put a blank line on either side, and don't indent them.

    Nothing in it can be a marker, mention anyone, close an issue, or hide what follows. Code stays fit to copy.
    """
    markdown, room = text.strip_controls(markdown), limit
    while True:
        kept = _disarm(markdown[:room])
        gentle = _closed(_defuse_prose(kept))
        result = (text.fenced(kept) if _is_live(gentle) else gentle) + (_CUT if len(markdown) > room else "")
        if len(result) <= limit or not room:
            return result[:limit]
        room = min(room - 1, room * limit // len(result))


def safe_code(output: str, limit: int = 20_000) -> str:
    """The head and tail of a log or a command's output, as a code block."""
    return text.fenced(_disarm(text.clip(text.strip_controls(output), limit)))


def safe_line(words: str, limit: int = 1000) -> str:
    """Untrusted text for a place within a line, such as a list item or a table's cell."""
    line = _defuse(_disarm(text.one_line(words)))
    if _is_live(line) or "```" in line or "~~~" in line:
        line = re.sub(r"[*_~`\[\]<&\\]", r"\\\g<0>", line)
    return text.one_line(line.replace("|", "\\|"), limit)


def safe_title(words: str) -> str:
    return text.one_line(safe_message(text.one_line(words)), TITLE_LIMIT)


def safe_message(words: str) -> str:
    """For a commit message, in which a forge knows no code."""
    return _MENTION.sub(rf"\g<0>{_BREAK}", _disarm(text.strip_controls(words)))


def _disarm(words: str) -> str:
    """Markers and closing keywords work even in code: a squash may copy a description into a commit message."""
    return _CLOSING.sub(r"\g<0> issue", _MARKER_START.sub(f"<{_BREAK}", words))


def _defuse(words: str) -> str:
    return _MENTION.sub(rf"\g<0>{_BREAK}", _HTML.sub(rf"\g<0>{_BREAK}", words))


def _defuse_prose(markdown: str) -> str:
    blocks = [token.map for token in MARKDOWN.parse(markdown) if token.type in ("fence", "code_block") and token.map]
    code = {number for start, end in blocks for number in range(start, end)}
    return "\n".join(line if number in code else _defuse_line(line) for number, line in enumerate(markdown.split("\n")))


def _defuse_line(line: str) -> str:
    pieces, start = [], 0
    for verbatim in _VERBATIM.finditer(line):
        pieces += [_defuse(line[start : verbatim.start()]), verbatim[0]]
        start = verbatim.end()
    return "".join(pieces) + _defuse(line[start:])


def _is_live(markdown: str) -> bool:
    """Whether a parser still finds something that acts, where `_defuse_prose` guessed wrong about what is code."""
    tokens = [each for token in MARKDOWN.parse(markdown) for each in token.children or [token]]
    if any(token.type.startswith("html") for token in tokens):
        return True
    pieces = [token.content if token.type == "text" else "\n" if "break" in token.type else "" for token in tokens]
    return bool(_CLOSING.search("".join(pieces))) or any(_MENTION.search(re.sub(_URL, "", piece)) for piece in pieces)


def _closed(markdown: str) -> str:
    """With the fence that its last code block lacks, which would otherwise swallow what follows."""
    last = MARKDOWN.parse(f"{markdown}\n\nafter")[-1]
    return f"{markdown}\n{last.markup}" if last.type == "fence" else markdown
