"""Prepares text for a forge: adds and finds depute's hidden markers, and makes untrusted text safe to post."""

import json
import re
from collections.abc import Iterable
from typing import Protocol, TypeVar

from markdown_it import MarkdownIt

from depute import text

BODY_LIMIT = 65_536  # GitHub's limit, in characters. Gitea allows more.
TITLE_LIMIT = 255  # Gitea's limit. GitHub allows one more character.

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_ZERO_WIDTH_SPACE = "\N{ZERO WIDTH SPACE}"
_TRUNCATION_NOTE = "\n\n*The rest is left out.*"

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
    """Put a hidden marker above `body`, and cut the result to the forge's size limit.

    The caller must already have made the untrusted parts of `body` safe.
    """
    # Escape every character that could end the HTML comment, or have an effect in a commit message.
    data = re.sub(r"[<>@#!/-]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(payload, sort_keys=True))
    head = f"<!-- depute:{kind} {data} -->\n\n"
    max_length = BODY_LIMIT - len(head)
    if len(body) <= max_length:
        return head + body
    while len(whole := _close_fence(body) + _TRUNCATION_NOTE) > max_length:
        # Cut only between lines, because half of a code span would not be rendered as code.
        body = body[: len(body) - (len(whole) - max_length)].rpartition("\n")[0]
    return head + whole


def find_marked(posts: Iterable[P], me: str, kind: str) -> list[tuple[P, dict[str, str]]]:
    """Return the posts by `me` that have a marker of this kind, each with its payload. Other authors are ignored."""
    return [
        (post, payload)
        for post in posts
        if post.author.casefold() == me.casefold() and (payload := _payload(post.body, kind)) is not None
    ]


def is_marked(post: Post, me: str) -> bool:
    """Whether depute wrote this post. The person whose token it uses writes under the same name."""
    return post.author.casefold() == me.casefold() and _MARKER.search(post.body) is not None


def _payload(body: str, kind: str) -> dict[str, str] | None:
    found = _MARKER.search(body)
    if not found or found[1] != kind:
        return None
    try:
        return {key: str(value) for key, value in json.loads(found[2]).items()}
    except ValueError:
        return None


def unmarked(body: str) -> str:
    """Return a post's body without its hidden markers."""
    return _MARKER.sub("", body).strip()


def safe(markdown: str, limit: int = 20_000) -> str:
    """Make untrusted Markdown safe to post.

    The result can't be a marker, mention anyone, close an issue, or hide what follows it. Code can still be copied. Put
    a blank line on either side of the result, and don't indent it.
    """
    markdown, max_length = text.strip_controls(markdown), limit
    while True:
        kept = _break_keywords(markdown[:max_length])
        escaped = _close_fence(_escape_prose(kept))
        result = text.fenced(kept) if _has_active_markup(escaped) else escaped
        if len(markdown) > max_length:
            result += _TRUNCATION_NOTE
        if len(result) <= limit or not max_length:
            return result[:limit]
        max_length = min(max_length - 1, max_length * limit // len(result))


def safe_code(output: str, limit: int = 20_000) -> str:
    """Format the start and end of a log or a command's output as a code block that is safe to post."""
    return text.fenced(_break_keywords(text.clip(text.strip_controls(output), limit)))


def safe_line(words: str, limit: int = 1000) -> str:
    """Make untrusted text safe to post within a line, such as in a list item or a table cell."""
    line = _escape(_break_keywords(text.one_line(words)))
    if _has_active_markup(line) or "```" in line or "~~~" in line:
        line = re.sub(r"[*_~`\[\]<&\\]", r"\\\g<0>", line)
    return text.one_line(line.replace("|", "\\|"), limit)


def safe_title(words: str) -> str:
    """Make untrusted text safe as the title of an issue or a pull request."""
    return text.one_line(safe_message(text.one_line(words)), TITLE_LIMIT)


def safe_message(words: str) -> str:
    """Make untrusted text safe for a commit message, where a forge acts on mentions even inside backticks."""
    return _MENTION.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _break_keywords(text.strip_controls(words)))


def _break_keywords(words: str) -> str:
    """Break markers and closing keywords. This applies to code too, as a squash may copy it into a commit message."""
    return _CLOSING.sub(r"\g<0> issue", _MARKER_START.sub(f"<{_ZERO_WIDTH_SPACE}", words))


def _escape(words: str) -> str:
    """Break mentions and HTML with zero-width spaces."""
    return _MENTION.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _HTML.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", words))


def _escape_prose(markdown: str) -> str:
    """Escape mentions and HTML everywhere but in code and URLs."""
    blocks = [token.map for token in MARKDOWN.parse(markdown) if token.type in ("fence", "code_block") and token.map]
    code = {number for start, end in blocks for number in range(start, end)}
    return "\n".join(line if number in code else _escape_line(line) for number, line in enumerate(markdown.split("\n")))


def _escape_line(line: str) -> str:
    pieces, start = [], 0
    for verbatim in _VERBATIM.finditer(line):
        pieces += [_escape(line[start : verbatim.start()]), verbatim[0]]
        start = verbatim.end()
    return "".join(pieces) + _escape(line[start:])


def _has_active_markup(markdown: str) -> bool:
    """Whether a Markdown parser still finds HTML, a mention or a closing keyword.

    That happens where `_escape_prose` guessed wrong about what is code.
    """
    tokens = [each for token in MARKDOWN.parse(markdown) for each in token.children or [token]]
    if any(token.type.startswith("html") for token in tokens):
        return True
    pieces = []
    for token in tokens:
        if token.type == "text":
            pieces.append(token.content)
        elif "break" in token.type:
            pieces.append("\n")
    return bool(_CLOSING.search("".join(pieces))) or any(_MENTION.search(re.sub(_URL, "", piece)) for piece in pieces)


def _close_fence(markdown: str) -> str:
    """Close the last code fence if it is open, so that it doesn't swallow the text that follows."""
    last = MARKDOWN.parse(f"{markdown}\n\nafter")[-1]
    return f"{markdown}\n{last.markup}" if last.type == "fence" else markdown
