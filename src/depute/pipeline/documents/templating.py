"""The Markdown templates of briefs and documents."""

import jinja2

from depute import text
from depute.forges import markup
from depute.pipeline.diffs.excerpt import excerpt

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("depute.pipeline"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def _cell(value: str) -> str:
    return text.one_line(value).replace("|", "\\|").replace("<", "&lt;")


def _mermaid_label(value: str) -> str:
    return "".join(f"#{ord(char)};" if char in '"#<>`&' else char for char in text.one_line(value, 50))


_TEMPLATES.filters |= {
    "cell": _cell,
    "clip": text.clip,
    "excerpt": excerpt,
    "fenced": text.fenced,
    "listed": text.listed,
    "mermaid_label": _mermaid_label,
    "one_line": text.one_line,
    "safe_block": markup.safe,
    "safe_code": markup.safe_code,
    "safe_line": markup.safe_line,
    "quote_if_unprintable": text.quote_if_unprintable,
}


def render(name: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.md.jinja").render(values).strip() + "\n"
