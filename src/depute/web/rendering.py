"""Renders the dashboard's templates, with all text escaped."""

import hashlib
import json
import re
import time

import jinja2
from starlette.responses import HTMLResponse

from depute import text
from depute.steering import formatting


def render(name: str, **values: object) -> str:
    """Render a page. Control codes are stripped from the whole page, so that no field can be forgotten."""
    return text.strip_controls(_TEMPLATES.get_template(f"{name}.html").render(values))


def notice(status: int, heading: str, words: str, home: str = "") -> HTMLResponse:
    return HTMLResponse(render("notice", heading=heading, words=words, home=home), status)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def fingerprint(value: str) -> str:
    """A name for a long text, for use in a link."""
    return hashlib.sha256(value.encode(errors="replace")).hexdigest()[:16]


def _clock(seconds: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(seconds))


def _moment(seconds: float) -> str:
    return time.strftime("%b %d, %H:%M", time.localtime(seconds))


def _duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 9.95 else formatting.elapsed(0, seconds)


def _is_web_address(value: str) -> bool:
    return re.fullmatch(r"https?://[!-~]+", value) is not None


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("depute.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "as_text": as_text,
    "clip": text.clip,
    "clock": _clock,
    "counted": text.count,
    "duration": _duration,
    "elapsed": formatting.elapsed,
    "fingerprint": fingerprint,
    "moment": _moment,
    "number": "{:,}".format,
    "one_line": text.one_line,
    "spend": formatting.spend,
}
_TEMPLATES.tests["web_address"] = _is_web_address
