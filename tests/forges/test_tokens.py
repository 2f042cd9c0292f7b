import pytest

from depute.errors import UsageError
from depute.forges.address import Address
from depute.forges.tokens import Token, find_token, git_environment
from depute.masking import mask

GITHUB = Address("github", "https://github.com", "team/tool")
ENTERPRISE = Address("github", "https://code.example", "team/tool")
GITEA = Address("gitea", "https://code.example", "team/tool")


@pytest.fixture
def gh(tmp_path, monkeypatch):
    """The only `gh` that can be found, once the test writes it."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(script):
        (tmp_path / "gh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "gh").chmod(0o755)

    return write


def test_each_forge_is_offered_only_its_own_token(gh, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "for-github\n")
    assert find_token(GITHUB, None).secret == "for-github"
    with pytest.raises(UsageError, match="Export GH_ENTERPRISE_TOKEN, or run `gh auth login"):
        find_token(ENTERPRISE, None)
    with pytest.raises(UsageError, match=r"Export GITEA_TOKEN\.$"):
        find_token(GITEA, None)


def test_gh_is_asked_about_the_right_host_unless_a_variable_is_named(gh):
    gh('[ "$*" = "auth token --hostname code.example" ] && echo from-gh')
    assert find_token(ENTERPRISE, None).secret == "from-gh"
    assert mask("It is from-gh.") == "It is [masked]."
    for address, variable in [(GITHUB, None), (GITEA, None), (ENTERPRISE, "OUR_TOKEN")]:
        with pytest.raises(UsageError, match="There is no token"):
            find_token(address, variable)


def test_a_token_is_not_shown_even_when_it_is_malformed():
    with pytest.raises(UsageError, match="Copy it again") as raised:
        Token("hunter2\nmore", "OUR_TOKEN")
    assert "hunter2" not in str(raised.value) + repr(Token("hunter2", "OUR_TOKEN"))


def test_git_has_the_token_for_one_repository_and_keeps_the_users_settings(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    project.env |= {"GIT_CONFIG_KEY_0": "user.name", "GIT_CONFIG_VALUE_0": "Kept"}
    project.env |= git_environment(GITEA.git_url, Token("secret", "OUR_TOKEN"))
    project.git("config", "http.version", "HTTP/1.1")

    urls = [f"{GITEA.git_url}/info/refs", "https://code.example/team/other.git", "https://other.example/team/tool.git"]
    assert ["Authorization" in project.git("config", "--get-urlmatch", "http", url) for url in urls] == [1, 0, 0]
    assert project.git("config", "user.name") == "Kept"
