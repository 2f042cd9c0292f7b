"""Which of the user's variables a command gets, with or without a sandbox."""

import pytest

from depute.workspace.processes import environment
from depute.workspace.secrets import credentials

from support import sandbox
from support.project import STARTER
from support.roles import task, team

NEEDS_A_DATABASE = STARTER | {"check.sh": 'test -n "$DATABASE_URL"\n', "README.md": "Set MY_EDITOR_THEME.\n"}
RED_WITHOUT_IT = '[checks]\ntest = "sh check.sh"\n'


def test_the_allow_list_keeps_toolchains_and_proxies_and_drops_the_rest():
    kept = dict.fromkeys(["HOME", "https_proxy", "CARGO_HOME", "PIP_INDEX_URL", "GIT_AUTHOR_NAME", "LC_ALL"], "x")
    names = "CLAUDECODE GITHUB_TOKEN CARGO_REGISTRY_TOKEN npm_config__auth CONDA_API_KEY AWS_PROFILE DATABASE_URL"
    names += " MAVEN_PASS MAVEN_PWD GRADLE_CREDENTIALS"
    dropped = dict.fromkeys([*names.split(), "BUNDLE_GEMS__EXAMPLE__COM", "UV_INDEX_OWN_PASSWORD"], "x")
    assert environment.allowed(kept | dropped) == kept


def test_an_allowed_address_loses_its_password_unless_it_is_a_proxys():
    address = "https://me:dummy@host.invalid/simple"
    assert environment.allowed({"PIP_INDEX_URL": address, "HTTPS_PROXY": address}) == {
        "PIP_INDEX_URL": "https://host.invalid/simple",
        "HTTPS_PROXY": address,
    }


def test_the_settings_of_nix_lose_their_tokens():
    given = environment.allowed({"NIX_CONFIG": "cores = 2\naccess-tokens = forge.invalid=dummy"})
    assert given == {"NIX_CONFIG": "cores = 2\n"}


@pytest.mark.parametrize(
    ("text", "without"),
    [
        ("registry=https://a.invalid/\r\n//a.invalid/:_authToken=dummy\r\n", "registry=https://a.invalid/\r\n"),
        ("[global]\nindex-url = https://me:dummy@a.invalid/\n", "[global]\nindex-url = https://a.invalid/\n"),
        ('[registries.own]\ntoken = "dummy"\nindex = "a"\n', '[registries.own]\nindex = "a"\n'),
        ('own = { url = "a", token = "dummy" }\n', 'own = { url = "a", token = "" }\n'),
        ("npmScopes:\n  own:\n    npmAuthToken: dummy\n", "npmScopes:\n  own:\n"),
        ('"//a.invalid/:_authToken" "dummy"\n', ""),
        ("<server><id>a</id><password>dummy</password></server>", "<server><id>a</id></server>"),
        ("[http]\n\textraheader = AUTHORIZATION: basic dummy\n", "[http]\n"),
        ("\tfetch = +refs/token:refs/token\n", "\tfetch = +refs/token:refs/token\n"),
        ("\turl = ssh://git@a.invalid/b\n", "\turl = ssh://git@a.invalid/b\n"),
    ],
)
def test_a_tools_settings_lose_their_credentials_and_nothing_else(text, without):
    assert credentials.removed_from_file(text) == without


def test_bash_checks_setup_and_hooks_get_the_same_list_and_what_env_adds(project):
    project.env |= {"DATABASE_URL": "withheld", "WANTED": "named", "CARGO_INCREMENTAL": "allowed"}
    test = "test $DATABASE_URL-$WANTED-$CARGO_INCREMENTAL = -named-allowed"
    workspace = f'[workspace]\nsetup = "{test}"\nenv = {{ WANTED = "${{WANTED}}" }}'
    sandbox.prepare(project, f"{test} && echo right", settings=f'[checks]\ntest = "{test}"\n{workspace}')
    project.hook("pre-commit", test)

    assert sandbox.outputs(project) == ["right"]
    assert project.status().json["verified"]


def test_a_registrys_token_reaches_setup_alone_and_one_for_publishing_reaches_nothing(project):
    project.env |= {"NPM_TOKEN": "dummy-for-installing", "UV_PUBLISH_TOKEN": "dummy-for-publishing"}
    tell = "echo ${NPM_TOKEN:+installing} ${UV_PUBLISH_TOKEN:+publishing} ."
    settings = f'[workspace]\nsetup = "{tell} > seen.log"'
    sandbox.prepare(project, "cat seen.log", tell, settings=settings, files=STARTER | {".gitignore": "*.log"})
    assert sandbox.outputs(project) == ["installing .", "."]


def test_doctor_and_the_gate_name_the_withheld_variables_that_the_project_mentions(project):
    project.env |= {"DATABASE_URL": "dummy-address", "MY_EDITOR_THEME": "dark", "UNMENTIONED": "x"}
    project.prepare(team(task(1)), NEEDS_A_DATABASE, RED_WITHOUT_IT)

    doctor = project.depute("doctor")
    project.depute("work", "Add the parts.", expect=3)
    gate = project.depute("approve", "WORK-01", expect=3)

    for said in (doctor.stdout + doctor.stderr, gate.stdout + gate.stderr):
        assert "mention DATABASE_URL, which" in " ".join(said.split())
        assert "dummy-address" not in said


def test_the_advice_makes_the_check_green(project):
    project.env["DATABASE_URL"] = "dummy-address"
    advised = '[workspace]\nenv = { DATABASE_URL = "${DATABASE_URL}" }'
    project.prepare(team(), NEEDS_A_DATABASE, RED_WITHOUT_IT + advised)
    assert "withholds" not in project.depute("doctor").stdout
