"""Which settings need consent."""

import re
from pathlib import Path
from typing import get_args, get_origin

import pytest

import depute
from depute import config
from depute.workspace import trusted_settings
from depute.workspace.trusted_settings import EFFECTS, HARMLESS

# The keys that are agreed to with their table.
WITH_THEIR_TABLE = {
    "providers.*": "api base_url api_key_env",
    "engines.*": "kind command env state subagents project_hooks bridge asks_permission tool argument",
    "forge": "kind url repository remote token_env review_bots",
    "cluster": "journal temporal remote queue",
    "prices.*": "input output cached_input",
    "roles.*": "engine model fallback escalate",
    "checks.*": "run junit paths timeout when",
    "commits": "sign_off",
    "review": "enabled fix_from cross_check",
}


def keys(kind, name=""):
    if get_origin(kind) is dict and (inner := keys(get_args(kind)[1], f"{name}.*")) != [f"{name}.*"]:
        return inner
    if isinstance(kind, type) and issubclass(kind, config.Table):
        fields = kind.model_fields.items()
        return [
            key for own, field in fields for key in keys(field.annotation, f"{name}.{field.alias or own}".strip("."))
        ]
    return next((inner for each in get_args(kind) if (inner := keys(each, name)) != [name]), [name])


def names(source, root):
    return [each.name for each in trusted_settings.permissions(config.parse(source), root)]


def test_every_setting_is_said_to_need_consent_or_to_be_harmless():
    listed = {f"{table}.{key}" for table, own in WITH_THEIR_TABLE.items() for key in own.split()}
    every = {key for key in keys(config.Settings) if not key.startswith("limits.")}  # Those are all numbers.
    assert every - listed - EFFECTS.keys() - HARMLESS == set(), "Add each to EFFECTS, HARMLESS or WITH_THEIR_TABLE."
    assert listed <= every


def test_only_those_who_show_or_rewrite_the_settings_read_them_unchecked():
    source = Path(depute.__file__).parent
    readers = {
        str(path.relative_to(source))
        for path in source.rglob("*.py")
        if re.search(r"config\.(read_unchecked|parse)\(", path.read_text())
    }
    showing = {"cli/commands/upkeep/trust.py", "steering/permissions.py"}
    writing = {"cli/commands/upkeep/init.py", "detection/settings_file.py", "demo/__init__.py"}
    assert readers == {"workspace/trusted_settings.py", *showing, *writing}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ('sandbox = "off"', "sandbox"),
        ('notify = "true"', "notify"),
        ('providers.a.base_url = "http://127.0.0.1:9"', "providers.a"),
        ('providers.a.api_key_env = "NPM_TOKEN"', "providers.a"),
        ('engines.codex.command = ["./mine"]', "engines.codex"),
        ('engines.codex.env = { A = "${B}" }', "engines.codex"),
        ('engines.codex.state = ["~"]', "engines.codex"),
        ("engines.claude-code.project_hooks = true", "engines.claude-code"),
        ('workspace.env = { A = "${B}" }', "workspace.env"),
        ('workspace.readable = ["~/.aws"]', "workspace.readable"),
        ('workspace.writable = ["~"]', "workspace.writable"),
        ('forge.url = "http://127.0.0.1:9"', "forge"),
        ('forge.token_env = "NPM_TOKEN"', "forge"),
        ('cluster = { journal = "${A}", temporal = "b", remote = "c" }', "cluster"),
        ('references = ["../notes.md"]', "the path ../notes.md"),
        ('references = ["/notes.md"]', "the path /notes.md"),
        ('references = [".git/config"]', "the path .git/config"),
        ('references = ["link/key"]', "the path link/key"),
        ('workspace.copy = ["l*/key"]', "the path link/key"),
    ],
)
def test_what_runs_code_names_an_address_or_widens_the_sandbox_needs_consent(project, source, name):
    project.write({"../outside/key": ""})
    (project.root / "link").symlink_to("../outside")
    assert names(source, project.root) == [name]


def test_a_link_that_the_include_file_copies_needs_consent(project):
    project.write({".worktreeinclude": ".env", ".gitignore": ".env", "../outside": ""})
    (project.root / ".env").symlink_to("../outside")
    assert names("", project.root) == ["the path .env"]
    (project.root / ".git").rename(project.scratch / "moved")
    assert names("", project.root) == []


def test_what_stays_in_the_sandbox_and_the_repository_needs_none(project):
    project.write({".env": "", "docs/rules.md": "", "../outside": ""})
    (project.root / "rules.md").symlink_to("docs/rules.md")
    source = """
        engine = "codex"
        model = "openai:gpt"
        sandbox = "required"
        references = ["rules.md", "docs/../docs/rules.md"]
        checks.test = "make"
        roles.builder.model = "other"
        limits.parallel = 9
        review.enabled = false
        forge.ci_wait = 5
        engines.codex.silence = 5
        workspace = { setup = "make", copy = [".env", "../outside"], network = false, env = {}, writable = [] }
    """
    assert names(source, project.root) == []
