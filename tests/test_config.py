import pytest

from depute import config
from depute.errors import UsageError

EVERY_KEY = """
engine = "api"
model = "anthropic:claude-sonnet-5-5"
references = ["docs/conventions.md"]
sandbox = "auto"

[providers.local]
api = "openai-chat"
base_url = "http://127.0.0.1:8080/v1"
api_key_env = "LOCAL_KEY"

[engines.codex]
command = ["codex"]
env = {}

[roles.builder]
engine = "codex"
model = "local:qwen"
fallback = "api"

[checks]
lint = "ruff check ."
test = { run = "pytest", junit = "report.xml", paths = ["api/**"], timeout = 900, when = "land" }

[workspace]
setup = "uv sync"
copy = [".env"]
env = { DB_NAME = "test_${DEPUTE_SLOT}" }
network = true

[limits]
parallel = 4
parallel_checks = 4
threads = 25
depth = 3
spawns = 1000
attempts = 3
requests = 2000
cost_usd = 25

[review]
enabled = true
fix_from = "high"
cross_check = false
"""


def test_every_key_is_taken_and_survives_being_pinned():
    settings = config.parse(EVERY_KEY)
    assert settings.checks["lint"].run == "ruff check ."
    assert settings.checks["test"].timeout == 900
    assert settings.workspace.copied == [".env"]
    assert settings.limits == config.Limits()
    assert config.Settings.model_validate(settings.model_dump(mode="json", by_alias=True)) == settings


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (tmp_path / "depute.toml").write_bytes(EVERY_KEY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert config.read_unchecked(tmp_path) == config.parse(EVERY_KEY)


def test_a_file_in_another_encoding_is_refused_by_name(tmp_path):
    (tmp_path / "depute.toml").write_bytes(EVERY_KEY.encode("utf-16-le"))
    with pytest.raises(UsageError, match=r"depute\.toml is not UTF-8"):
        config.read_unchecked(tmp_path)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n[limits]\nparalel = 2\n", 'depute.toml:3: unknown key "paralel" in [limits]. Did you mean "parallel"?'),
        ("[Limits]\nparallel = 2\n", 'depute.toml:1: unknown key "Limits". Did you mean "limits"?'),
        ('[checks]\na = "x"\nb = { rn = "x" }', 'depute.toml:3: unknown key "rn" in [checks.b]. Did you mean "run"?'),
        (
            '[roles.builder]\nmodle = "x"',
            'depute.toml:2: unknown key "modle" in [roles.builder]. Did you mean "model"?',
        ),
        ('[workspace]\ncoppy = [\n"a",\n]', 'depute.toml:2: unknown key "coppy" in [workspace]. Did you mean "copy"?'),
        ('[limits]\nmodel = "x"', 'depute.toml:2: unknown key "model" in [limits]. Move it above the first table.'),
        ("limits.parallel = 0", 'depute.toml:1: "parallel" in [limits] should be greater than or equal to 1, not 0.'),
        ('[limits]\nattempts = "3"', "depute.toml:2: \"attempts\" in [limits] should be a valid integer, not '3'."),
        ("[checks.test]\ntimeout = 5", 'depute.toml:1: "run" is missing in [checks.test]. Add it.'),
        ('checks = "pytest"', "depute.toml:1: \"checks\" should be a table, not 'pytest'."),
        ("\nmodel = gpt\n", "depute.toml:2: Invalid value (at line 2, column 9)."),
    ],
)
def test_a_mistake_is_named_with_its_line(source, message):
    with pytest.raises(UsageError) as raised:
        config.parse(source)
    assert str(raised.value) == message
