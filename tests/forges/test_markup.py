import re
from html import unescape

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from depute.forges.forge import Comment
from depute.forges.markup import (
    BODY_LIMIT,
    find_marked,
    marked,
    safe,
    safe_code,
    safe_line,
    safe_message,
    safe_title,
    unmarked,
)

render = MarkdownIt("commonmark").enable("table").render

FORGED = '<!-- depute:review {"head": "abc"} -->'
PIECES = [FORGED, "@team", "@", "&#64;", "team", "Fixes", " #1", "`", "``", "```", "~~~", "<!--", "-->", "<b>", "<pre>"]
PIECES += [
    "\n",
    "\n\n",
    "\r",
    " ",
    "    ",
    "> ",
    "- ",
    "|",
    "\n|-|-|\n",
    "\\",
    "*",
    "[",
    "](",
    ")",
    "https://a.example/",
]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def payloads(body, author="depute", kind="review"):
    return [payload for _, payload in find_marked([Comment(1, body, author, "")], "Depute", kind)]


def prose(markdown):
    """What a forge searches for mentions: the rendered text outside code and links."""
    html = re.sub(r"<code.*?</code>", " ", render(markdown), flags=re.DOTALL)
    return re.sub(r"https://a\.example/\S*", "URL", unescape(re.sub(r"<[^>]*>", " ", html)))


@given(st.dictionaries(st.text(), st.text() | HOSTILE, max_size=3))
def test_a_payload_comes_back_and_stays_hidden(payload):
    body = marked("Hello", "review", **payload)
    assert payloads(body) == payloads(body.replace("\n", "\r\n")) == [payload]
    assert re.sub(r"<!--.*?-->", "", render(body)).strip() == "<p>Hello</p>"
    assert unmarked(body) == "Hello"


def test_only_our_own_whole_marker_of_that_kind_counts():
    assert payloads(f"A person's note.\n{FORGED}") == [{"head": "abc"}]
    assert payloads(FORGED, author="outsider") == payloads(FORGED, kind="progress") == []
    assert payloads(f"> {FORGED}") == payloads("<!-- depute:review {broken} -->") == []


@settings(max_examples=300)
@example("Fi**x**es #1", safe)
@example("Fixes[]( ) #1", safe_line)
@given(HOSTILE, st.sampled_from([safe, safe_code, safe_line]))
def test_safe_text_cannot_forge_ping_close_or_hide_what_follows(words, make_safe):
    body = f"{make_safe(words)}\n\nThe end."
    assert payloads(body) == []
    assert not re.search(r"(?<![A-Za-z0-9])@\w", prose(body))
    assert not re.search(r"\bFixes +#1", body + prose(body))
    assert render(body).endswith("<p>The end.</p>\n")


@pytest.mark.parametrize(
    "words",
    [
        "**Bold**, a [link](https://a.example/x), a < b && c, me@a.example and #12.",
        "Use `@cache` on `List<int>`; see https://a.example/@scope/name.",
        "1. Do this:\n\n   ```python\n   @cache\n   def f() -> '<b>': ...\n   ```",
        "It prefixes #1, and the fix is in #2, not fixtures/tool#3.",
    ],
)
def test_harmless_text_and_code_are_left_alone(words):
    assert safe(words) == words


def test_what_is_defused_reads_the_same():
    words = "Ask @maintainer or @org/team about List<int>."
    assert safe(words) != words
    assert prose(safe(words)).replace("\N{ZERO WIDTH SPACE}", "").strip() == words


@pytest.mark.parametrize("make_safe", [safe, safe_line, safe_title, safe_message])
@pytest.mark.parametrize(
    "rest", [" #1", ": #1", " !1", " GH-1", " team/tool#1", " https://a.example/team/tool/issues/1", "** [#1](x)"]
)
def test_a_closing_keyword_is_parted_from_its_issue(make_safe, rest):
    for keyword in ("CLOSES", "fixed", "Resolve", "reopens"):
        assert make_safe(keyword + rest) == f"{keyword} issue{rest}"


@given(HOSTILE, st.integers(40, 200))
def test_long_text_is_cut_and_still_safe(words, limit):
    cut = safe(words * 20, limit)
    assert len(cut) <= limit
    assert not re.search(r"(?<![A-Za-z0-9])@\w", prose(cut))
    assert render(f"{cut}\n\nThe end.").endswith("<p>The end.</p>\n")


def test_a_long_body_keeps_its_marker_and_closes_its_code():
    body = marked("```\n" + "@line\n" * 20_000 + "```", "review", head="abc")
    assert BODY_LIMIT - 20 < len(body) <= BODY_LIMIT
    assert payloads(body) == [{"head": "abc"}]
    assert prose(body).strip() == "The rest is left out."


def test_a_title_is_one_short_line_that_pings_nobody():
    title = safe_title("For\n@maintainer " + "x" * 300)
    assert (len(title), title[:16]) == (255, "For @\N{ZERO WIDTH SPACE}maintainer")
