"""The fields at the top of an agent or skill file. Many public files are not quite YAML, and they load too."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import yaml

from depute import yaml_limits
from depute.errors import UsageError

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""^["']?([A-Za-z][\w-]*(?: [Tt]ools)?)["']?[^\S\n]*:""", re.MULTILINE)
_INDENTED_KEY = re.compile(r"\n[^\S\n]+([A-Za-z][\w-]*):")


@dataclass(frozen=True)
class Document:
    """A Markdown file, split into its front matter and its body."""

    fields: dict[str, Any]
    """The fields, each under the known spelling of its key. Values are strings, lists and dicts only."""
    body: str


def is_present(source: str) -> bool:
    """Whether the file sets out to have front matter, even if it has gone wrong."""
    return source.lstrip().startswith("---") or bool(re.search(r"(?m)^---\s*\nname\s*:", source[:1000]))


def parse(source: str, known: Collection[str], restricting: Collection[str] = ()) -> Document:
    """Parse a file. If a `restricting` field is indented into the text of the field above it, that is an error."""
    match = _BLOCK.match(source)
    if match is None:
        if is_present(source):
            raise UsageError("its front matter must open on the first line with --- and close with another ---")
        return Document({}, source.strip())
    spellings = {_plain(key): key for key in known}
    fields: dict[str, Any] = {}
    for key, value in _as_yaml(match[1]) or _line_by_line(match[1], spellings, restricting):
        name = spellings.get(_plain(key), key)
        if name in fields and name in known:
            raise UsageError(f'"{name}" is given twice. Keep one')
        fields[name] = value
    return Document(fields, source[match.end() :].strip())


def resembles(key: str, known: Collection[str]) -> str | None:
    """The known key that this one is probably a typo for."""
    spellings = {_plain(each): each for each in known}
    close = difflib.get_close_matches(_plain(key), spellings, n=1, cutoff=0.8)
    return spellings[close[0]] if close else None


def _plain(key: str) -> str:
    return re.sub(r"[-_ ]", "", key).casefold()


def _as_yaml(block: str) -> list[tuple[str, Any]] | None:
    """The block as YAML pairs, or None. A dict would let a repeated key silently replace the first."""
    try:
        yaml_limits.check(block)
        loader: Any = yaml.BaseLoader(block)
        node = loader.get_single_node()
        if not isinstance(node, yaml.MappingNode):
            return None
        return [(str(key), value) for key, value in loader.construct_pairs(node, deep=True)]
    except yaml.YAMLError:
        return None


def _line_by_line(block: str, spellings: dict[str, str], restricting: Collection[str]) -> list[tuple[str, Any]]:
    """Each field by itself: as YAML if it is that, and otherwise as the text that was typed."""
    starts: list[re.Match[str]] = []
    for key in _KEY.finditer(block):
        # Examples pasted into a description have lines like "user: ...", which are no fields.
        in_description = starts and _plain(starts[-1][1]) == "description"
        if not in_description or resembles(key[1], spellings.values()):
            starts.append(key)
    if block.strip() and not starts:
        raise UsageError('its front matter has no "key: value" lines')
    ends = [*(key.start() for key in starts[1:]), len(block)]
    missing = set(map(_plain, restricting)) - {_plain(key[1]) for key in starts}
    pairs: list[tuple[str, Any]] = []
    for key, end in zip(starts, ends, strict=False):
        typed = block[key.end() : end]
        parsed = _as_yaml(f"{key[1]}: {typed}")
        if parsed and len(parsed) == 1:
            pairs += parsed
        elif stray := [word for word in _INDENTED_KEY.findall(typed) if _plain(word) in missing]:
            raise UsageError(
                f'"{stray[0]}" is indented, and so is part of "{key[1]}". Move it to the start of its line'
            )
        else:
            pairs.append((key[1], typed.strip()))
    return pairs


def as_text(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}: {as_text(each)}" for key, each in value.items())
    return ", ".join(map(as_text, value)) if isinstance(value, list) else str(value).strip()


def as_list(value: Any) -> list[str]:
    """Items parted by commas, semicolons or spaces, with whatever is in brackets kept whole, and no comments."""
    items, depth = [""], 0
    for token in re.findall(r"\s*\(|(?<!\S)#.*|[\s\S]", as_text(value)):
        if token.strip() == "(":
            depth += 1
        elif token == ")":
            depth = max(depth - 1, 0)
        if depth or not re.match(r"""[\s,;\[\]"'#]""", token):
            items[-1] += token
        else:
            items.append("")
    return [item.strip() for item in items if item not in ("", "-")]
