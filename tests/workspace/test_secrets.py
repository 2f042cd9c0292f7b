"""Which values are secrets. Every one here is a dummy."""

import base64
import json
from pathlib import Path

import pytest

from depute import config, masking
from depute.masking import mask
from depute.workspace.location import locate
from depute.workspace.secrets import secret_sources

VALUE = "dummy-Zx81QmT4vLp09aKc"
PEM = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7dummy", "Zx81QmT4vLp09aKc7RwE2nZx81QmT4=="]

ORDINARY = {
    "DEBUG": "true",
    "DB_HOST": "localhost",
    "PORT": "5432",
    "NODE_ENV": "development",
    "POSTGRES_PASSWORD": "postgres",
    "SECRET_KEY": "changeme",
    "AUTH_STRATEGY": "jwt-cookie",
    "MODEL_FAST": "claude-haiku-4-5-20251001",
    "USE_TOKEN": "false",
    "MAX_TOKENS": "100000",
    "TOKEN_TTL": "86400000",
    "TOKENIZER_MODEL": "gpt-4o-mini",
    "SSH_KEY": "/home/someone/.ssh/id_ed25519",
    "PASSWORD_FILE": "secrets/db_password.txt",
    "UPLOADS": "/var/lib/shop/uploads",
    "TEMPLATES": "src/templates/emails",
    "AUTH_URL": "https://login.example.com/oauth2/authorize",
    "API": "http://localhost:3000/api/v1",
    "DATABASE_URL": "postgres://postgres:postgres@localhost:5432/shop_test",
    "REPOSITORY": "ssh://git@example.com/team/shop.git",
    "SMTP": "smtp.mail.example.com",
    "BIND": "192.168.100.200:8080",
    "MAIL_FROM": "no-reply@example.com",
    "AWS_REGION": "ap-southeast-2",
    "DB_NAME": "shopfront_development",
    "GREETING": "Welcome to the Müller shop!",
    "TZ": "America/Los_Angeles",
    "LOCALE": "en_US.UTF-8",
    "RELEASE": "1.12.3-beta.1",
    "SINCE": "2024-01-31T10:00:00Z",
    "CACHE": "django.core.cache.backends.locmem.LocMemCache",
    "ORIGINS": "http://localhost:3000,http://127.0.0.1:3000",
    "OTHER_TOKEN": "${API_TOKEN}",
    "MYSQL_PASSWORD": "rootpass",
    "SHOP_DATABASE": "postgresql://shop_user:shop_user@localhost/shop",
    "TEST_DATABASE_URL": "sqlite3:db/test.sqlite3",
    "SORT_KEY": "ordered_at",
    "SESSION_COOKIE": "shop_session",
    "ACCESS_TOKEN_LIFETIME": "604800000",
    "ACCESS_TOKEN_EXPIRES_IN": "45 days",
    "PASSWORD_HASHER": "argon2",
    "JWT_PRIVATE_KEY": "keys/private.pem",
    "GOOGLE_APPLICATION_CREDENTIALS": "service-account.json",
    "MEDIA": "storages.backends.s3boto3.S3Boto3Storage",
    "DB_COLLATION": "utf8mb4_unicode_ci",
    "NODE_OPTIONS": "--max-old-space-size=4096",
    "DATE": "%d.%m.%Y",
    "MAX_UPLOAD": "1073741824",
    "EMBEDDING_MODEL": "all-MiniLM-L6-v2",
}


@pytest.fixture
def learn(project):
    def learn(settings=""):
        secret_sources.learn(locate(project.root), config.parse(settings))

    project.commit({"README.md": "Set API_KEY=dummy-4f9a1c2e77-committed.\n"})
    return learn


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        *(
            (name, VALUE, VALUE)
            for name in ("OPENAI_API_KEY", "DB_PASS", "MYSQL_PWD", "PGPASSWORD", "stripeSecret", "KEY_STRIPE")
        ),
        ("AWS_SECRET_ACCESS_KEY", "/Zx81QmT4vLp/09aKc+7RwE2n", "/Zx81QmT4vLp/09aKc+7RwE2n"),
        ("DB_PASSWORD", "hunter2", "hunter2"),
        ("DB_PASSWORD", "correcthorsebattery", "correcthorsebattery"),
        ("API_TOKEN", f" {VALUE}\r\n", VALUE),
        ("DATABASE_URL", f"postgresql://app:{VALUE}@db.invalid/prod", VALUE),
        ("DATABASE_URL", "postgresql://app:p%40ss%2Fw0rd@db.invalid/prod", "p@ss/w0rd"),
        ("DATABASE_URL", "postgresql://app:p@ss#w0rd@db.invalid/prod", "p@ss#w0rd"),
        ("DATABASE_URL", "postgresql://app:pa5s/w0rd@db.invalid/prod", "pa5s/w0rd"),
        ("DB_PASSWORD", "swordfish", "swordfish"),
        ("SSHPASS", VALUE, VALUE),
        ("PRIMARY_KEY", VALUE, VALUE),
        ("DATABASE_URL", "postgresql://app:swordfish@localhost/shop", "swordfish"),
        ("DATABASE_URL", "postgresql://app:tiger@db.invalid/prod", "app:tiger"),
        ("DATABASE_URL", f"app:{VALUE}@tcp(db.invalid:3306)/prod", VALUE),
        ("CACHE", f"redis://:{VALUE}@localhost", VALUE),
        ("MIRROR", f"https://{VALUE}@example.invalid/x", VALUE),
        ("FEED", f"https://example.invalid/x?page=1&access_token={VALUE}", VALUE),
        ("SLACK_WEBHOOK_URL", f"https://example.invalid/services/T01/{VALUE}", VALUE),
        ("CONNECTION", f"Server=db;User Id=app;Password={VALUE};", VALUE),
        ("JAVA_OPTS", f"-Xmx1g -Ddb.password={VALUE}", VALUE),
        ("SERVICES", json.dumps({"db": {"password": VALUE}}), VALUE),
        ("HEADERS", f"Authorization: Basic {base64.b64encode(f'me:{VALUE}'.encode()).decode()}", VALUE),
        ("DEPLOY_KEY", "\n".join(["-----BEGIN PRIVATE KEY-----", *PEM]), PEM[1]),
    ],
)
def test_the_secret_in_a_variable_is_masked(learn, monkeypatch, name, value, secret):
    monkeypatch.setenv(name, value)
    learn()
    assert mask(f"< {secret} >") == "< [masked] >"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", f"STRIPE={VALUE}\n"),
        (".env", f"STRIPE_PROJECT={VALUE}\n"),
        (".env", f'\ufeffexport STRIPE="{VALUE}" # Live\r\nB=1\r\n'),
        (".env", f"A='unclosed\nSTRIPE = '{VALUE}'"),
        (".env", f"# OLD={VALUE} # Until May\n"),
        (".env", f'KEY="first\\n{VALUE}\\nlast"\n'),
        (".env", f'KEY="first\n{VALUE}\nlast"\n'),
        (".env", f"STRIPE={VALUE}\r\n".encode("utf-16")),
        ("local.json", json.dumps({"a": [{"b": [VALUE]}]})),
        ("local.json", f'// A comment\n{{"stripe": "{VALUE}",}}'),
        ("local.yml", f"a: &a\n  self: *a\n  b: |\n    {VALUE}\n"),
        ("local.yml", f"a: <%= broken\n\t: [\nstripe: {VALUE}\n"),
        ("local.toml", f'[a]\nb = """\n{VALUE}"""\n'),
        ("local.ini", f"[db]\nstripe: {VALUE}\n"),
        ("local.xml", f"<a><stripe>{VALUE}</stripe></a>"),
        ("local_settings.py", f'DB = {{"PASSWORD": "{VALUE}"}}\n'),
        ("config.php", f"<?php define('DB_PASSWORD', '{VALUE}');"),
        ("config/master.key", VALUE),
        ("deep/in/a/folder/token", f"{VALUE}\n"),
    ],
)
def test_the_secret_in_a_copied_file_is_masked_whatever_the_format(learn, project, name, content):
    project.write({f"local/{name}": content})
    learn('[workspace]\ncopy = ["local"]')
    assert mask(f"< {VALUE} >") == "< [masked] >"


def test_a_private_key_is_masked_line_by_line_and_no_line_of_it_serves_as_a_name(learn, project):
    project.write({"id.pem": "\n".join(["-----BEGIN PRIVATE KEY-----", *PEM, "-----END PRIVATE KEY-----"])})
    learn('[workspace]\ncopy = ["*.pem"]')
    assert mask((project.root / "id.pem").read_text()).splitlines()[:3] == [
        "-----BEGIN PRIVATE KEY-----",
        *["[masked]"] * 2,
    ]
    assert {secret.name for secret in masking.known()} == {"a value in id.pem"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".npmrc", f"//registry.invalid/:_authToken={VALUE}\n"),
        (".config/pip/pip.conf", f"[global]\nindex-url = https://me:{VALUE}@registry.invalid/simple\n"),
        (".netrc", f"machine registry.invalid\n  login me\n  password {VALUE}\n"),
        (".cargo/credentials.toml", f'[registries.own]\ntoken = "{VALUE}"\n'),
        (".m2/settings.xml", f"<server><password>{VALUE}</password></server>"),
        (".bundle/config", f'BUNDLE_GEMS__REGISTRY__INVALID: "me:{VALUE}"\n'),
        (".yarnrc.yml", f"npmAuthToken: {VALUE}\n"),
        (".pgpass", f"db:5432:*:me:{VALUE}\n"),
        (".git-credentials", f"https://me:{VALUE}@example.invalid\n"),
        (".gitconfig", f'[url "https://me:{VALUE}@example.invalid/"]\ninsteadOf = work:\n'),
        (".claude/.credentials.json", json.dumps({"claudeAiOauth": {"refreshToken": VALUE}})),
        (".claude.json", json.dumps({"history": "x" * 2_000_000, "primaryApiKey": VALUE})),
        (".codex/auth.json", json.dumps({"tokens": {"id_token": VALUE}})),
        (".local/share/opencode/auth.json", json.dumps({"anthropic": {"refresh": VALUE}})),
        ("own/login.json", json.dumps({"token": VALUE})),
    ],
    ids=lambda value: value[:30],
)
def test_the_logins_of_registries_and_programs_are_masked(learn, name, content):
    (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    (Path.home() / name).write_text(content)
    learn('[engines.own]\nstate = ["~/own"]')
    assert mask(f"< {VALUE} >") == "< [masked] >"


def test_a_token_that_a_program_has_renewed_is_masked(learn):
    learn()
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/auth.json").write_text(json.dumps({"access_token": VALUE}))
    secret_sources.learn_logins()
    assert mask(VALUE) == "[masked]"


@pytest.mark.parametrize("source", ["variables", "file"])
def test_ordinary_values_are_not_secrets(learn, project, monkeypatch, source):
    if source == "file":
        project.write({".env": "".join(f"{name}={value}\n" for name, value in ORDINARY.items())})
    else:
        for name, value in ORDINARY.items():
            monkeypatch.setenv(name, value)
    learn('[workspace]\ncopy = [".env"]')
    assert [secret.text for secret in masking.known()] == []


def test_a_committed_value_is_no_secret_and_the_ids_in_a_file_of_data_are_none(learn, project, monkeypatch):
    ids = [f"9f8e7d{number:04}c6b5a4" for number in range(300)]
    project.write({"data.json": json.dumps({"ids": ids, "token": VALUE})})
    monkeypatch.setenv("API_KEY", "dummy-4f9a1c2e77-committed")
    learn('[workspace]\ncopy = ["data.json"]')
    assert mask(f"dummy-4f9a1c2e77-committed {ids[0]} {VALUE}") == f"dummy-4f9a1c2e77-committed {ids[0]} [masked]"


def test_the_name_of_a_commit_a_branch_or_a_file_is_no_secret(learn, project, monkeypatch):
    project.commit({"x7k2q9-notes.txt": ""})
    project.git("branch", "fix/a1b2c3d")
    commit = project.git("rev-parse", "HEAD")
    names = [commit, commit[:10], "fix/a1b2c3d", "x7k2q9-notes"]
    for number, value in enumerate([*names, f"linux-{commit}"]):
        monkeypatch.setenv(f"CACHE_KEY_{number}", value)
    learn()
    assert mask([*names, f"linux-{commit}"]) == [*names, "[masked]"]
