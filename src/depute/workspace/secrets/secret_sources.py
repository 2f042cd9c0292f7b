"""Collects the secrets to mask: from variables, settings, git's remotes, copied files, and tools' logins."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path

from depute import masking
from depute.config import Settings
from depute.errors import UsageError
from depute.variables import expand, names_in
from depute.workspace import identity, known_paths, leaks, untracked
from depute.workspace.git import Git
from depute.workspace.location import Location
from depute.workspace.secrets import credentials, secret_files, secret_values

_PROVIDERS = """
    ALIBABA ANTHROPIC AZURE_OPENAI CEREBRAS CO CODEX DASHSCOPE DEEPSEEK FIREWORKS GEMINI GOOGLE GROQ MISTRAL MOONSHOTAI
    NEBIUS OLLAMA OPENAI OPENROUTER OVHCLOUD PYDANTIC_AI_GATEWAY SAMBANOVA TOGETHER VERCEL_AI_GATEWAY XAI ZAI
"""
_OTHER_KEYS = """
    ANTHROPIC_AUTH_TOKEN ANTHROPIC_FOUNDRY_API_KEY AWS_BEARER_TOKEN_BEDROCK CLAUDE_CODE_OAUTH_TOKEN
    GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN GITEA_TOKEN FORGEJO_TOKEN GITLAB_TOKEN
    OTEL_EXPORTER_OTLP_HEADERS OTEL_EXPORTER_OTLP_TRACES_HEADERS TEMPORAL_API_KEY TEMPORAL_TLS_CLIENT_KEY_DATA
"""
_KEY_NAMES = {*(f"{provider}_API_KEY" for provider in _PROVIDERS.split()), *_OTHER_KEYS.split()}

_LOOKS_SECRET = re.compile("KEY|TOKEN|SECRET")

_PROGRAM_LOGINS = """
    $CLAUDE_CONFIG_DIR/.credentials.json $CODEX_HOME/auth.json ~/.gemini/{oauth_creds.json,.env}
    $XDG_DATA_HOME/opencode/auth.json
"""
# The values in these files are masked. `known_paths.CREDENTIALS` lists the files that are hidden from commands.
# These hold much else, so only what has a secret's name or a credential's form is taken from them.
_OTHER_SETTINGS = """
    $CLAUDE_CONFIG_DIR/settings.json $CODEX_HOME/config.toml ~/.gemini/settings.json
    $XDG_CONFIG_HOME/opencode/opencode.{json,jsonc} ~/.netrc ~/.pypirc ~/.git-credentials ~/.pgpass ~/.aws/credentials
    $XDG_CONFIG_HOME/git/credentials $XDG_CONFIG_HOME/gh/hosts.yml $GOOGLE_APPLICATION_CREDENTIALS
"""
# Claude Code's account files. They hold every project's history too and grow large, so only the key is read.
_CLAUDE_ACCOUNTS = "~/.claude.json $CLAUDE_CONFIG_DIR/.claude.json"

Named = tuple[str, str]
"""A name, and a value."""

_public: dict[Path, set[str]] = defaultdict(set)
"""For each checkout, texts that look secret but must not be masked: they are committed, or name something there."""

MOST_FROM_FILES = 1000
"""The most secrets taken from project files.

Every text is searched for each, so a data folder must not add millions.
"""


def learn(location: Location, settings: Settings, more: Iterable[Named] = ()) -> None:
    """Add this project's secrets, as they are now, to those that are masked. `more` are settings from elsewhere."""
    found = [
        *_in_variables(settings),
        *_in_settings(settings, more),
        *_in_project_files(location, settings),
        *_in_git_settings(location.root),
        *_in_users_files(settings),
        *_in_program_logins(),
        *_in_claudes_account(),
    ]
    public = _public[location.root]
    # Skip the values that are known to be public or secret, because `_public_among` searches the whole repository.
    settled = public | {secret.text for secret in masking.known()}
    spelt = {value: secret_values.spellings(value, name) for name, value in reversed(found) if value not in settled}
    public |= _public_among([text for each in chain(*spelt.values()) for text in (each.text, *each.ends)], location)
    masking.add(
        replace(secret, ends=tuple(end for end in secret.ends if end not in public))
        for value, spellings in spelt.items()
        for secret in spellings
        if not public & {value, secret.text}
    )


def learn_logins(more: Iterable[Path] = ()) -> None:
    """Learn the agent programs' logins, and those in `more` files. A program may renew its token at any time."""
    for name, value in _in_program_logins(more):
        if not any(value in public for public in _public.values()):
            learn_key(name, value)


def learn_key(name: str, value: str) -> None:
    """Learn a key that a program has handed over, as `gh auth token` does."""
    if secret_values.could_be_password(value):
        masking.add(secret_values.spellings(value, name))


def key_names(settings: Settings) -> set[str]:
    """The variables that hold depute's own keys: to models, forges, the cluster and the webhook."""
    keys = _KEY_NAMES | {provider.api_key_env for provider in settings.providers.values() if provider.api_key_env}
    keys.update(filter(None, [settings.forge.token_env, "PGPASSWORD" if settings.cluster else None]))
    for address in filter(None, [settings.webhook, settings.cluster.journal if settings.cluster else None]):
        keys.update(names_in(address))
    for engine in settings.engines.values():
        keys.update(filter(_LOOKS_SECRET.search, names_in(" ".join([*engine.command, *engine.env.values()]))))
    return keys


def _public_among(texts: list[str], location: Location) -> set[str]:
    """The texts that must not be masked: committed ones, names of folders, refs or commits, and depute's own words."""
    names, committed = [f"{location.root} {identity.state_home()}"], set[str]()
    if texts and location.git_dir:
        git = Git(location.root)
        hashes = "".join(f"{each}\n" for text in texts for each in re.findall(r"\b[0-9a-f]{7,64}\b", text))
        objects = git.run_sync("cat-file", "--batch-check=%(objectname) found", stdin=hashes).stdout
        names += [git.run_sync("for-each-ref", "--format=%(refname)").stdout, *re.findall(r"(?m)^\w+ found$", objects)]
        committed = leaks.committed(git, texts, "HEAD")
    listed = "\n".join(names)
    own = {text for text in texts if re.fullmatch(r"[A-Za-z_-]{1,15}", text) and text in _own_code()}
    return committed | own | {text for text in texts if text in listed}


@cache
def _own_code() -> str:
    """depute's source. It has every role, state and field name in the journal, any of which could be a password."""
    return "\n".join(path.read_text(encoding="utf-8") for path in Path(masking.__file__).parent.rglob("*.py"))


def _in_variables(settings: Settings) -> Iterator[Named]:
    keys = key_names(settings)
    for name, value in sorted(os.environ.items()):
        yield from ((name, secret) for secret in secret_values.secrets_in("key" if name in keys else name, value))


def _in_settings(settings: Settings, more: Iterable[Named]) -> Iterator[Named]:
    templates = [*settings.workspace.env.items(), ("webhook", settings.webhook or ""), *more]
    templates += [pair for engine in settings.engines.values() for pair in engine.env.items()]
    templates += [("base_url", provider.base_url or "") for provider in settings.providers.values()]
    templates += [("journal", settings.cluster.journal)] if settings.cluster else []
    for name, template in templates:
        with suppress(UsageError):  # Whatever needs the variable says that it is not set.
            value = expand(template, name, bare=True)
            yield from ((f"{name} in the settings", secret) for secret in secret_values.secrets_in(name, value))


def _in_project_files(location: Location, settings: Settings) -> Iterator[Named]:
    """The secrets in copied files and in dotenv files. An agent in the user's checkout can read the latter uncopied."""
    root = location.root
    dotenvs = (path for path in root.glob(".env*") if not path.is_dir())
    copied = untracked.named(root, settings) if location.git_dir else []
    paths = sorted(
        {*dotenvs, *(root / name for name in copied)}, key=lambda path: (".env" not in path.name, path.is_dir(), path)
    )
    return islice(_in_files(paths, root, whatever_their_names=True), MOST_FROM_FILES)


def _in_git_settings(root: Path) -> Iterator[Named]:
    for entry in Git(root).run_sync("config", "--list", "-z").stdout.split("\0"):
        key, _, value = entry.partition("\n")
        # The key may hold a URL too, as in `url.URL.insteadOf`.
        section, name = key.partition(".")[0], key.rpartition(".")[2]
        found = [*secret_values.credentials_in(f"{key} {value}")]
        if re.search("pass|token|secret", name):
            found += secret_values.secrets_in(name, value)
        yield from ((f"{section}.{name} in git's settings", secret) for secret in found)


def _in_users_files(settings: Settings) -> Iterator[Named]:
    env = os.environ
    states = (known_paths.path_of(path, env) for engine in settings.engines.values() for path in engine.state)
    logins = [file for state in filter(None, states) for file in _logins_among(state)]
    paths = [
        *credentials.settings_files(env),
        *credentials.login_files(env),
        *known_paths.paths_of(_OTHER_SETTINGS, env),
    ]
    return _in_files([*paths, *logins], Path.home(), whatever_their_names=False)


def _logins_among(state: Path) -> list[Path]:
    """The login files in the state folder of a program that depute doesn't know. The other files are conversations."""
    if not os.path.isdir(state):  # noqa: PTH112
        return [state]
    return [path for path in state.glob("*") if re.search("auth|cred|login|token|key|secret|config", path.name)]


def _in_program_logins(more: Iterable[Path] = ()) -> Iterator[Named]:
    return _in_files(
        [*known_paths.paths_of(_PROGRAM_LOGINS, os.environ), *more], Path.home(), whatever_their_names=True
    )


def _in_claudes_account() -> Iterator[Named]:
    for path in known_paths.paths_of(_CLAUDE_ACCOUNTS, os.environ):
        for key in re.findall(r'"primaryApiKey":\s*"([^"]+)"', credentials.read(path)):
            yield from ((f"primaryApiKey in {path.name}", each) for each in secret_values.secrets_in("key", key))


def _in_files(paths: Iterable[Path], top: Path, *, whatever_their_names: bool) -> Iterator[Named]:
    for path in paths:
        for file, name, value in secret_files.secrets_under(path, whatever_their_names=whatever_their_names):
            shown = file.relative_to(top) if file.is_relative_to(top) else file
            yield f"{name or 'a value'} in {shown}", value
