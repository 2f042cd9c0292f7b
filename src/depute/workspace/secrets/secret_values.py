"""Telling a secret from an ordinary value, by its name and its looks.

Masking `true` or `localhost` would mangle what agents read, and would refuse their honest changes.
"""

import base64
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from depute.masking import Secret
from depute.workspace.secrets import credentials

_SHORTEST = 6
_SHORTEST_UNNAMED = 8
_LONGEST_WORD = 11
"""Under a secret's name, more letters than `development` has are taken for a password."""
_SHORTEST_PHRASE = 16
_SHORTEST_END = 12

_WORDS = (
    "keys?|pass|pw|pat|auth|authorization|creds?|credentials?|salt|pepper|cookie|jwt|bearer|signature|sig|webhook|dsn"
)
_SECRET_NAME = re.compile(rf"(^|_)({_WORDS})(_\d+|_url)?$|(access|private|master|license|signing|encryption)key")
_PASSWORD_NAME = re.compile(
    r"(pass(word|wd|phrase)|(^|_|db|sql|ssh|ftp|smtp|mail|store|admin|root)pass|(^|_)pw|._pwd)(_\d+)?$"
)
_STOCK_PASSWORD = re.compile(
    r"(?i)\w*(pass|secret|admin|test|change|example|default|sample|dummy|docker|local|postgres|mysql|mariadb|mongo"
    r"|redis|rabbit|elastic|oracle|develop|enabled|disabled|required|optional|prompt|hidden|masked|redacted)\w*"
)
"""Matches the passwords of tutorials and container images, and placeholders. Honest changes contain these words too."""
_LOOKUP_NAME = re.compile(
    r"(^|_)(sort|partition|primary|foreign|range|routing|cache|object|s3|session|storage|state|toggle)_key$|cookie$"
)
"""Matches names whose value is usually a column or an entry, such as `created_at`. Azure's `PRIMARY_KEY` is not."""
_DOUBTFUL_NAME = re.compile(rf"(^|_)({_WORDS})_")
"""Matches names such as `KEY_STRIPE`, which may hold a secret, and `AUTH_STRATEGY`, which does not.

The value decides.
"""
_ABOUT_A_SECRET = re.compile(
    r"_(file|path|dir|sock|name|env|type|mode|method|header|prefix|provider|backend|algorithm|host|domain|user"
    r"|username|email|helper|command|expiry|expires|expires_in|expiration|lifetime|timeout|ttl|ms|seconds|minutes|days"
    r"|limit|audience|issuer|hashers?|encoding)$|(^|_)(public|publishable|tokenizers?)(_|$)|^git_config_key_"
)
_ORDINARY_NAME = re.compile(
    r"(^|_)(\w*name|hosts?|user|region|zone|env|environment|level|mode|model|llm|bucket|queue|topic|database|db|schema"
    r"|table|project|profile|driver|backend|engine|module|class|version|image|format|type|prefix|title|branch|features"
    r"|flags|scopes?|options|opts|args|log|collation|storage|adapter|runner|serializer|\w*path|file)(_id)?$|(^|_)model_"
)

_URL = re.compile(r"\b[a-z][a-z0-9+.-]{1,20}://(?:(?P<login>[^\s/\"'<>]*|[^\s/:@\"'<>]*:(?!\d+/)[^\s@\"'<>]*)@)?"
                  r"(?P<host>[^\s/@?#\"'<>]*)(?P<rest>[^\s\"'<>]*)", re.IGNORECASE)  # fmt: skip
_INNER_PAIR = re.compile(r"""(?<![\w.-])([\w.-]+)["']?(?:=|(?<=["']):\s*)(?:"([^"]+)"|'([^']+)'|([^\s;,&"']+))""")
_GO_DSN = re.compile(r"(?<![^\s=\"'])([\w.-]+:[^\s\"']+)@(?:tcp|unix)\(")
_SCHEME = re.compile(r"(?i)\b(bearer|basic|token)(?: |%20)([\w.~+/=-]{12,})")
_REFERENCE = re.compile(r"\$\{[^}]*}|\$[A-Z_]+|\{\{.*}}|<[\w -]*>|-----(BEGIN|END) [A-Z ]+-----")

_SEPARATORS = re.compile(r"[\s_./:@,;=+?&~*()\[\]{}<>\"'\\|-]+")
_PLAIN_PART = re.compile(
    r"(?:[a-z]{1,20}|[A-Z]{1,20}|[a-z]*(?:[A-Z][a-z]{2,})+)\d{0,4}[.!]?|\d{1,8}[A-Za-z]{0,3}|\d\dT\d\d|[a-z]\d{1,2}[a-z]|"
)
_UNSPEAKABLE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{6}")
_SELDOM_RANDOM = re.compile(r"\d{1,13}|-\D.*[ =:-].*|%[(A-Za-z].*%[(A-Za-z].*|sqlite3?:.*")
"""Matches a size or a time, a program's options, a format string or a database's file."""
_CLASS_NAME = re.compile(r"([a-z][a-z0-9_]*\.){2,}[A-Z]\w*[A-Z][a-z]{4,}")
_FILE_NAME = re.compile(r"[\w./-]+\.(json|pem|key|crt|pub|p8|p12|pfx|jks|txt|csv|ya?ml)")
_ORDINARY_PHRASE = re.compile(r"[\w.+-]*@?[\w-]+(\.[\w-]+)+(:\d+)?|[\w.~-]*(/[\w.@*-]+)+/?|.*[ ,].*|[\d:TZ.+-]+")
"""Matches a host, an email address, a path, a sentence, a list or a time."""


def secrets_in(name: str, value: str, *, whatever_its_name: bool = False) -> Iterator[str]:
    """The secrets in a variable or a setting: all of its value, or the credentials within it.

    With `whatever_its_name`, as in a copied file, a value needs no secret's name. It only has not to look ordinary.
    """
    is_named, words = is_secret_name(name), _words(name)
    whatever_its_name |= bool(_DOUBTFUL_NAME.search(words) and not _ABOUT_A_SECRET.search(words))
    for line in map(str.strip, re.split(r"[\r\n]+", value)):
        yield from credentials_in(line)
        if url := _URL.match(line):
            if is_named or whatever_its_name:  # A webhook's key is a part of its path.
                parts = re.split(r"[/?&=#]", url["rest"])
                yield from (part for part in parts if len(part) >= _SHORTEST_PHRASE and not _is_plain(part))
        elif (is_named and _is_secret_under(words, line)) or (whatever_its_name and _is_unusual(words, line)):
            yield line


def credentials_in(text: str) -> Iterator[str]:
    """The secrets that any text gives away by its form: in a URL, a header or a connection string."""
    for url in _URL.finditer(text):
        yield from _in_login(url["login"] or "", url["host"])
    for login in _GO_DSN.findall(text):
        yield from _in_login(login, "")
    for name, *values in _INNER_PAIR.findall(text):
        if is_secret_name(name) and _is_secret_under(_words(name), value := "".join(values)) and not _URL.match(value):
            yield from (value, unquote(value))
    for scheme, value in _SCHEME.findall(text):
        if not _is_plain(value) or (scheme.lower() == "bearer" and could_be_password(value)):
            yield value
            with suppress(ValueError):
                yield from _in_login(base64.b64decode(value, validate=True).decode(), "")


def is_secret_name(name: str) -> bool:
    words = _words(name)
    is_named = credentials.has_credential_name(name) or _SECRET_NAME.search(words) or _PASSWORD_NAME.search(words)
    return bool(is_named) and not _ABOUT_A_SECRET.search(words)


def could_be_password(value: str) -> bool:
    """Whether a value under a secret's name is more than a word, a number, a path or a placeholder."""
    if len(value) < _SHORTEST or _REFERENCE.fullmatch(value) or len(set(value)) < 3:
        return False
    if re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+", value):
        return len(value) > _LONGEST_WORD or not _is_plain(value)
    if _FILE_NAME.fullmatch(value) and _is_plain(value):
        return False
    if value.startswith(("/", "./", "../", "~/")):
        is_base64 = re.fullmatch(r"[A-Za-z0-9+/]+=*", value)  # One in 64 such keys starts with a slash.
        return bool(is_base64) and not (_is_plain(value) or os.path.lexists(value))
    return not re.fullmatch(r"\d{1,7}[a-z]{0,2}|\d+(\.\d+)+(:\d+)?|localhost:\d+", value)


def spellings(value: str, name: str) -> list[Secret]:
    """A secret as it is, and as a URL, JSON and base64 spell it."""
    data = os.fsencode(value)
    texts = [value, quote(data, safe=""), quote(data), quote_plus(data), json.dumps(value)[1:-1]]
    if len(data) >= _SHORTEST_END:
        # Base64 takes three bytes at a time, so the spelling depends on how many came before.
        texts += (base64.b64encode(data[n : n + (len(data) - n) // 3 * 3]).decode() for n in range(3))
    return [Secret(text, name, _ends(text) if text == value else ()) for text in dict.fromkeys(texts)]


def _words(name: str) -> str:
    """A name in lower case with underscores, whichever way it was written."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", name).lower()


def _ends(value: str) -> tuple[str, ...]:
    """A secret's head and tail, which are masked even alone. Each is longer than a prefix such as `sk-ant-api03-`."""
    sizes = range(_SHORTEST_END, len(value))
    heads = (value[:size] for size in sizes if not _is_plain(value[: size - 3]))
    tails = (value[-size:] for size in sizes if not _is_plain(value[3 - size :]))
    return tuple(filter(None, [next(heads, ""), next(tails, "")]))


def _is_secret_under(name: str, value: str) -> bool:
    """Whether a value is a secret, given that its name is a secret's.

    A single word is one only under a password's name.
    """
    if _PASSWORD_NAME.search(name) and re.fullmatch(rf"[A-Za-z]{{{_SHORTEST},{_LONGEST_WORD}}}", value):
        return len(set(value)) > 2 and not _STOCK_PASSWORD.fullmatch(value)
    is_lookup = _LOOKUP_NAME.search(name) and len(value) < _SHORTEST_PHRASE and _is_plain(value)
    return could_be_password(value) and not is_lookup


def _in_login(login: str, host: str) -> Iterator[str]:
    user, _, password = login.partition(":")
    if password == user and _is_plain(user):
        return
    if _is_secret_under("password", unquote(password)):
        yield from (password, unquote(password))
    elif password and not _REFERENCE.match(password) and re.search(r"\.[a-z]", host):
        yield login  # A weak password to a real server is masked where it stands beside its user.
    is_token = not _is_plain(unquote(user)) or (not password and len(user) >= _SHORTEST_PHRASE and "%40" not in user)
    if is_token and len(user) >= _SHORTEST_END and could_be_password(user):
        yield from (user, unquote(user))


def _is_unusual(name: str, value: str) -> bool:
    """Whether a value is a likely secret although its name doesn't say so."""
    if len(value) < _SHORTEST_UNNAMED or not could_be_password(value) or _URL.search(value):
        return False
    if _CLASS_NAME.fullmatch(value := _REFERENCE.sub("", value)):
        return False
    if _ORDINARY_NAME.search(name) or _SELDOM_RANDOM.fullmatch(value):
        return _has_random_part(value)
    return not _is_plain(value) or (len(value) >= _SHORTEST_PHRASE and not _ORDINARY_PHRASE.fullmatch(value))


def _has_random_part(value: str) -> bool:
    """Whether a value has a long random-looking part. Names such as `utf8mb4` have odd parts too, but short ones."""
    odd = (part for part in _SEPARATORS.split(value) if not _is_plain(part))
    return sum(map(len, odd)) >= _SHORTEST_PHRASE


def _is_plain(value: str) -> bool:
    """Whether it is made of nothing but words and small numbers, as `eu-west-1` and `myapp_test` are."""
    unaccented = re.sub(r"[^\x00-\x7f]", "e", value)
    return all(_PLAIN_PART.fullmatch(part) and not _UNSPEAKABLE.search(part) for part in _SEPARATORS.split(unaccented))
