"""Finds the secrets in a file of settings or credentials, whatever its format."""

import codecs
import io
import json
import os
import re
import stat
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

import yaml
from dotenv.parser import parse_stream

from depute.workspace.capture import CACHES
from depute.workspace.secrets import secret_values

LARGEST_FILE = 1_000_000
MOST_FILES = 1000
"""The most files that are read in one folder, taken from its top down."""
MOST_VALUES = 200
"""A file with more unusual values than this is data, such as a list of ids. There, only named secrets count."""

_CODE = re.compile(r"\.(py|rb|php|[cm]?[jt]sx?|exs?|go|java|kts?|swift|rs|cs|lua|pl|[ch]|cpp|md|html|css|sql|csv)$")
_QUOTED = r"""(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)')"""
_QUOTED_PAIR = re.compile(rf"""(?<![\w.-])([\w.-]+)["']?]?[ \t]*(?:=>|:=|[=:,]|(?<=")[ \t])[ \t]*{_QUOTED}""")
_BARE_PAIR = re.compile(
    r"""(?m)^[ \t#;-]*(?:export[ \t]+)?(?://\S*:)?([\w.-]+)[ \t]*(?:=|:[ \t])[ \t]*([^\s"'].*?)(?:[ \t]+#.*)?$"""
)
_XML_PAIR = re.compile(r"""<([\w.-]+)>([^<]+)</|key="([\w.:-]+)"\s+value="([^"]+)\"""")
_NETRC_PASSWORD = re.compile(r"""(?m)(?:^|\blogin\s+\S+|\bmachine\s+\S+)\s*(password)\s+"?([^\s"=:][^\s"]*)""")
_LONE_WORD = re.compile(r"(?m)^[ \t]*([^\s#;\[<{\"'=:][^\s=:]*=*)[ \t]*$")
_PGPASS = re.compile(r"(?m)^[^\s:]+:(?:\d+|\*):[^\s:]+:[^\s:]+:(.+)$")


def secrets_under(path: Path, *, whatever_their_names: bool) -> Iterator[tuple[Path, str, str]]:
    """The file, name and value of each secret in a file, or in a folder's files. What can't be read has none."""
    for file in islice(_files(path), MOST_FILES):
        with suppress(OSError):
            found = file.stat()
            if stat.S_ISREG(found.st_mode) and found.st_size <= LARGEST_FILE:
                version = (found.st_ino, found.st_size, found.st_ctime_ns)
                yield from ((file, *each) for each in _secrets_of(file, version, whatever_their_names))


def decoded(data: bytes) -> str:
    """The text of a file, even one that PowerShell saved as UTF-16."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def _files(path: Path) -> Iterator[Path]:
    pending = [path]
    for each in pending:
        if not os.path.isdir(each):  # noqa: PTH112  (`Path.is_dir` raises where it may not look.)
            yield each
        elif each.name not in (*CACHES, ".git") and (each == path or not each.is_symlink()):
            with suppress(OSError):
                pending += sorted(each.iterdir())


@lru_cache(maxsize=4 * MOST_FILES)
def _secrets_of(file: Path, _version: object, whatever_their_names: bool) -> list[tuple[str, str]]:
    text = re.sub(r"\r\n?", "\n", decoded(file.read_bytes()))
    if "\0" in text:
        return []
    pairs = list(dict.fromkeys(_pairs(file, text)))

    def judged(whatever_its_name: bool) -> dict[str, str]:
        found: dict[str, str] = {}
        for name, value in pairs:
            for secret in secret_values.secrets_in(name, value, whatever_its_name=whatever_its_name):
                found.setdefault(secret, name)
        return found

    secrets = judged(whatever_their_names)
    secrets = judged(False) if len(secrets) > MOST_VALUES else secrets
    if not _CODE.search(file.name):  # In code, what follows `password=` is more often a variable.
        secrets |= {value: "" for value in secret_values.credentials_in(text) if value not in secrets}
    # Drop a name that is itself part of a secret, as happens with a line of base64 that ends in `=`.
    return [("" if any(name in each for each in secrets) else name, value) for value, name in secrets.items()]


def _pairs(file: Path, text: str) -> Iterator[tuple[str, str]]:
    """Names and values, both as a program reads them and as they are written, in comments too."""
    yield from ((name, double or single) for name, double, single in _QUOTED_PAIR.findall(text))
    if _CODE.search(file.name):
        return
    if document := _document(file, text):
        yield from _leaves("", document, set())
    else:
        bindings = parse_stream(io.StringIO(text))
        yield from ((each.key, each.value) for each in bindings if each.key and each.value and each.value.strip("="))
        # A file of one word, such as `master.key`, has only its own name to go by.
        name = file.name if len(text.split()) == 1 else ""
        yield from ((name, word) for word in _LONE_WORD.findall(text))
    yield from _BARE_PAIR.findall(text)
    yield from ((tag or key, inside or value) for tag, inside, key, value in _XML_PAIR.findall(text))
    yield from _NETRC_PASSWORD.findall(text)
    yield from (("password", value) for value in _PGPASS.findall(text))


def _document(file: Path, text: str) -> object:
    """The parsed content of a JSON, TOML or YAML file. None for any other format, or if the file does not parse."""
    with suppress(ValueError, yaml.YAMLError, RecursionError):
        if file.suffix == ".toml":
            return tomllib.loads(text)
        if file.suffix in (".yaml", ".yml"):
            return list(yaml.load_all(text, yaml.BaseLoader))
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
    return None


def _leaves(name: str, value: object, seen: set[int]) -> Iterator[tuple[str, str]]:
    if isinstance(value, str | int):
        yield name, str(value)
    elif isinstance(value, dict | list) and id(value) not in seen:  # In YAML, a value may hold itself.
        seen.add(id(value))
        for key, each in value.items() if isinstance(value, dict) else ((name, each) for each in value):
            yield from _leaves(str(key), each, seen)
