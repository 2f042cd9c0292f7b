"""The settings in depute.toml."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from depute import text, toml_file, variables
from depute.errors import UsageError

FILE_NAME = "depute.toml"

REPLY_SECONDS = 1800

Filled = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Positive = Annotated[int, Field(ge=1)]


class Table(BaseModel):
    """The base of every table in depute.toml. Unknown keys and wrong types are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Provider(Table):
    """A model endpoint, used as `model = "TABLE_NAME:MODEL"`."""

    api: Literal["openai-chat", "openai-responses", "anthropic"] = "openai-chat"
    """The protocol that the endpoint speaks. For OpenAI's own address, the default is `openai-responses`."""
    base_url: Annotated[str, StringConstraints(pattern=r"^https?://")] | None = None
    """The endpoint's address. Left out, that of the protocol's maker."""
    api_key_env: Filled | None = None
    """The environment variable that holds the key. Left out, a placeholder is sent."""
    context_window: Positive | None = None
    """Tokens that its models can read. Left out and unknown, a thread is compacted only once it has overflowed."""
    timeout: Annotated[float, Field(gt=0)] = REPLY_SECONDS
    """Seconds that the `api` engine waits for one reply."""

    @model_validator(mode="before")
    @classmethod
    def _openai_gets_responses(cls, table: object) -> object:
        # OpenAI's newest models take no tools with reasoning over Chat Completions.
        if isinstance(table, dict) and re.match(r"https://api\.openai\.com\b|$", str(table.get("base_url") or "")):
            return {"api": "openai-responses", **table}
        return table

    def key(self, name: str) -> str:
        # Never leave the key to the client's default, which would send the user's own OpenAI or Anthropic key here.
        key = os.environ.get(self.api_key_env, "").strip() if self.api_key_env else "none"
        if not key:
            raise UsageError(f"{self.api_key_env} is not set, and [providers.{name}] takes its key from it. Export it.")
        return key


class Price(Table):
    """What a model costs, in dollars for a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
    cached_input: Annotated[float, Field(ge=0)] | None = None
    """Left out, a tenth of `input`."""


STAND_IN_PRICE = Price(input=15, output=75)
"""The price of a billed model that has no known one. It is high, so that the cost limit binds early and not late."""


class EngineSettings(Table):
    """How to start an agent program."""

    kind: Literal["acp", "mcp"] | None = None
    """The protocol of an engine that is not built in."""
    command: list[str] = []
    """The program and its arguments."""
    env: dict[str, str] = {}
    """Variables added to the program's environment. `${NAME}` passes one of your own on."""
    state: list[Filled] = []
    """Paths that the program may write in the sandbox, beside the state folders of those that depute knows."""
    silence: Annotated[float, Field(gt=0)] = 1800
    """Seconds without a word from the program until it counts as down."""
    subagents: bool = False
    """Whether Claude Code or Codex may use subagents of its own."""
    project_hooks: bool = False
    """Whether Claude Code or Codex runs the hooks of the repository that it works on."""
    bridge: bool = True
    """Whether an ACP program is given depute's tools. Without them it delegates by handoff."""
    asks_permission: bool = False
    """Whether an ACP program is set to ask before every tool call.

    Confirmations need that, and depute can't check it.
    """
    tool: Filled | None = None
    """The tool of an MCP engine. Left out, its only one that takes `argument`."""
    argument: Filled = "prompt"
    """The argument in which that tool takes its job."""


class Role(Table):
    """Overrides for one agent."""

    engine: Filled | None = None
    model: Filled | None = None
    fallback: Filled | None = None
    """What takes over when the engine is down or its model refuses: another engine, or a `provider:model`."""
    escalate: Filled | None = None
    """The model that takes over after a refused attempt or a rejected draft."""


class Check(Table):
    """A command that must stay green."""

    run: Filled
    junit: Filled | None = None
    """The JUnit report that the command writes. It is never committed."""
    paths: list[Filled] = []
    """Run only for changes that match one of these globs."""
    timeout: Annotated[float, Field(gt=0)] = 1800
    """Seconds until it is ended and counts as red."""
    when: Literal["attempt", "land"] = "attempt"
    """`land` keeps a slow suite for work that the verifier has passed."""


class WorkspaceSettings(Table):
    """What a fresh worktree needs before its checks can run."""

    setup: Filled | None = None
    """Run in each worktree, and again when a manifest or lock file changes."""
    copied: list[Filled] = Field(default=[], alias="copy")
    """Globs of untracked files to copy from the checkout. They are never committed."""
    env: dict[str, str] = {}
    """Variables for every command. `${DEPUTE_SLOT}` is the worktree's number."""
    network: bool = True
    """Whether sandboxed commands may use the network."""
    writable: list[Filled] = []
    """More paths that sandboxed commands may write, and sockets that they may use. `~` and `$NAME` are filled in."""
    readable: list[Filled] = []
    """Hidden paths, such as `~/.aws`, that sandboxed commands may read after all."""
    hidden: list[Filled] = []
    """More paths that agents and sandboxed commands may not see."""


class Limits(Table):
    """Bounds on one run. They are read afresh on every resume."""

    parallel: Positive = 4
    """Tasks built at once."""
    parallel_checks: Positive = 4
    """Worktrees that run checks at once."""
    threads: Positive = 25
    """Threads at work at once."""
    depth: Annotated[int, Field(ge=0)] = 3
    """Levels of delegation below the first agent."""
    spawns: Positive = 1000
    """Threads that agents may start."""
    attempts: Positive = 3
    """Attempts at a task before it fails or a person is asked."""
    proof_seconds: Annotated[float, Field(gt=0)] = 300
    """Seconds for breaking one change. Breaks that can't alter the verdict get a tenth of them."""
    requests: Positive = 2000
    """Model requests until the budget gate. This also bounds a model that costs nothing."""
    cost_usd: Annotated[float, Field(gt=0)] = 25
    """Dollars until the budget gate."""
    warm_megabytes: Annotated[int, Field(ge=0)] = 4000
    """The most disk that set-up worktrees may keep for the project's next work. `depute gc` frees it."""
    command_seconds: Annotated[float, Field(gt=0)] = 1800
    """The longest time-out that an agent may give a Bash command."""
    thread_seconds: Annotated[float, Field(gt=0)] = 7200
    """A thread's work on one message until it fails. Waiting for a person, a provider or its children doesn't count."""


class Review(Table):
    """The review of a finished work."""

    enabled: bool = True
    fix_from: Literal["critical", "high", "medium", "low"] = "high"
    cross_check: bool = False


class Commits(Table):
    """How a work's commits are made."""

    sign_off: bool = False
    """Whether each commit gets a `Signed-off-by` line in your name."""


class ForgeSettings(Table):
    """Where the project's issues and pull requests are. What is left out is read off the git remote."""

    kind: Literal["github", "gitea", "forgejo"] | None = None
    """Needed for a server of your own."""
    url: Annotated[str, StringConstraints(pattern=r"^https?://[^/@\s?#]+(/[^\s?#]*)?$")] | None = None
    """The forge's home page."""
    repository: Annotated[str, StringConstraints(pattern=r"^[\w.-]+/[\w.-]+$")] | None = None
    """`owner/name`."""
    remote: Filled = "origin"
    """The git remote that leads to it."""
    token_env: Filled | None = None
    """The environment variable that holds the token. Left out, the forge's usual ones."""
    ci_wait: Annotated[float, Field(gt=0)] = 3600
    """Seconds to wait for CI's verdict on a commit, and for the approvals that a merge needs."""
    require_ci: bool = True
    """Whether a pull request needs a green CI. Turn it off only for a project that has none."""
    ignore_checks: list[Filled] = []
    """Names of CI jobs whose results don't count. `*` stands for any text."""
    review_bots: list[Filled] = []
    """Accounts without write access whose reviews are acted on, such as `reviewer[bot]`."""
    watch_interval: Annotated[float, Field(gt=0)] = 30
    """Seconds between looks for newly labelled issues, reviews and answers to gates, under `--watch`."""
    outage_wait: Annotated[float, Field(ge=0)] = 600
    """Seconds to wait for a forge that is down, until the run pauses."""
    write_interval: Annotated[float, Field(ge=0)] | None = None
    """Seconds between writes. Left out, the one second that GitHub asks for, and none on Gitea."""


class ClusterSettings(Table):
    """Where runs go, in place of being driven here."""

    journal: Annotated[str, StringConstraints(pattern=r"^(postgres(ql)?://|\$\{.+\}$)")]
    """A PostgreSQL URL. `${NAME}` stands for a secret in it, or for all of it."""
    temporal: Filled
    """The `host:port` of a Temporal server."""
    remote: Filled
    """The git remote through which hosts hand each other commits."""
    queue: Filled = "depute"
    """Tells this project's work from that of others on the same Temporal."""
    heartbeat: Annotated[float, Field(ge=1)] = 60
    """Seconds without a word from a worker until another takes over."""

    @property
    def journal_url(self) -> str:
        return variables.expand(self.journal, "`journal` in [cluster]")


def check_table(value: object) -> object:
    return {"run": value} if isinstance(value, str) else value


class Settings(Table):
    """All of depute.toml."""

    engine: Filled | None = None
    """The engine of every agent that names none."""
    model: Filled | None = None
    """`provider:model`, for every agent that names none."""
    references: list[Filled] = []
    """Markdown files that roles are given, whole or by section."""
    sandbox: Literal["auto", "required", "off"] = "auto"
    notify: Filled | None = None
    """A command to run, or a webhook to post to, when a run waits, is done or has failed."""
    providers: dict[str, Provider] = {}
    prices: dict[str, Price] = {}
    engines: dict[str, EngineSettings] = {}
    roles: dict[str, Role] = {}
    checks: dict[str, Annotated[Check, BeforeValidator(check_table)]] = {}
    workspace: WorkspaceSettings = WorkspaceSettings()
    limits: Limits = Limits()
    review: Review = Review()
    commits: Commits = Commits()
    forge: ForgeSettings = ForgeSettings()
    cluster: ClusterSettings | None = None

    @property
    def webhook(self) -> str | None:
        """`notify`, if that is an address. `${NAME}` stands for a secret in it, or for all of it."""
        return self.notify if re.fullmatch(r"(?i)https?://\S+|\$\{\w+(:-\S*)?}", self.notify or "") else None


def read_unchecked(root: Path) -> Settings:
    """The settings without the check for consent, to show or rewrite. To act on them, use `trusted_settings.load`."""
    path = root / FILE_NAME
    return parse(text.read(path, toml_file.LARGEST)) if path.exists() else Settings()


def parse(source: str) -> Settings:
    return toml_file.parse(source, FILE_NAME, Settings)
