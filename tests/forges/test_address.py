import asyncio

import pytest

from depute import config
from depute.config import ForgeSettings
from depute.errors import UsageError
from depute.forges.address import Address, locate
from depute.forges.connection import find_address

HERE = Address("gitea", "https://code.example:3000/git", "team/tool")


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("https://github.com/team/tool.js", "https://github.com"),
        ("https://user:p@ss@GitHub.com:443/team/tool.js.git/", "https://github.com"),
        ("git@github.com:team/tool.js.git", "https://github.com"),
        ("ssh://git@ssh.github.com:443/team/tool.js.git", "https://github.com"),
        ("code.example:/team/tool.js", "https://code.example"),
        ("ssh://git@code.example:2222/team/tool.js.git", "https://code.example"),
        ("https://code.example:3000/our/git/team/tool.js.git", "https://code.example:3000/our/git"),
        ("http://127.0.0.1:3000/team/tool.js.git", "http://127.0.0.1:3000"),
        ("http://[::1]:3000/team/tool.js.git", "http://[::1]:3000"),
    ],
)
def test_the_forge_is_read_off_the_remote(remote, url):
    assert locate(ForgeSettings(kind="github"), remote) == Address("github", url, "team/tool.js")


@pytest.mark.parametrize(
    ("kind", "host", "api"),
    [
        (None, "github.com", "https://api.github.com"),
        (None, "team.ghe.com", "https://api.team.ghe.com"),
        ("github", "code.example", "https://code.example/api/v3"),
        (None, "codeberg.org", "https://codeberg.org/api/v1"),
        ("forgejo", "code.example", "https://code.example/api/v1"),
    ],
)
def test_each_kind_of_host_has_its_api(kind, host, api):
    assert locate(ForgeSettings(kind=kind), f"git@{host}:team/tool").api_url == api


@pytest.mark.parametrize(
    ("remote", "fix"),
    [
        (None, 'no remote "origin"'),
        ("/srv/git/team/tool.git", "does not lead to OWNER/NAME"),
        ("file:///srv/team/tool.git", "does not lead to OWNER/NAME"),
        ("https://user:hunter2@code.example/tool.git", "does not lead to OWNER/NAME"),
        ("https://user:hunter2@github.com.example/team/tool", "cannot tell what github.com.example runs"),
        ("http://user:hunter2@code.example/team/tool", "unencrypted"),
    ],
)
def test_a_remote_that_will_not_do_is_explained_without_its_password(remote, fix):
    with pytest.raises(UsageError, match=fix) as raised:
        locate(ForgeSettings(), remote)
    assert "hunter2" not in str(raised.value)


def test_settings_choose_the_remote_or_replace_it(project):
    def find(table):
        return asyncio.run(find_address(project.root, config.parse(f'[forge]\nkind = "gitea"\n{table}').forge))

    project.git("remote", "add", "upstream", "git@alias:team/tool.git")
    assert find(f'remote = "upstream"\nurl = "{HERE.url}/"') == HERE
    assert find('url = "http://code.example"\nrepository = "a/b"').git_url == "http://code.example/a/b.git"
    with pytest.raises(UsageError, match='no remote "origin"'):
        find("")
    with pytest.raises(UsageError, match=r'depute.toml:3: unknown key "repo" in \[forge\]'):
        find('repo = "a/b"')


@pytest.mark.parametrize(
    "reference",
    [
        "12",
        " #12 ",
        "Team/Tool#12",
        "https://code.example:3000/git/team/tool/issues/12#issuecomment-3",
        "code.example:3000/git/team/tool/pulls/12/files",
        "https://code.example:3000/git/team/tool/pull/12?w=1",
    ],
)
def test_an_issue_is_named_by_number_or_url(reference):
    assert HERE.number(reference) == 12


@pytest.mark.parametrize(
    ("reference", "complaint"),
    [
        ("https://code.example:3000/git/team/toolbox/issues/12", "is not in"),
        ("https://code.example/git/team/tool/issues/12", "is not in"),
        ("https://other.example/code.example:3000/git/team/tool/issues/12", "is not in"),
        ("team/other#12", "is not in"),
        *((reference, "is not an issue") for reference in ("", "0", "-1", "12a", "١٢", "9" * 30)),
    ],
)
def test_anything_else_is_refused(reference, complaint):
    with pytest.raises(UsageError, match=complaint):
        HERE.number(reference)
