import json
import tomllib

import pytest

from depute.pipeline.checks import guarded_files, manifest_settings

PYPROJECT = '[project]\ndependencies = []\n[tool.uv]\npackage = false\n[tool.pytest]\ntestpaths = ["tests"]\n'


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace("[]", '["six"]').replace("false", "true")),
        ("web/package.json", '{"scripts": {"test": "a"}}', '{"devDependencies": {"b": "1"}, "scripts": {"test": "a"}}'),
        ("Cargo.toml", "[lib]\ntest = true", '[lib]\ntest = true\n[workspace.dependencies]\nlog = "1"'),
        ("setup.cfg", "[flake8]\nselect = E", "[options]\ninstall_requires = six\n[flake8]\nselect = E"),
        ("api/pyproject.toml", None, '[project]\nname = "api"'),
    ],
)
def test_dependency_entries_are_not_guarded(path, before, after):
    assert manifest_settings.same_checks(path, before, after)


def test_old_settings_are_put_back_beside_the_new_dependencies():
    with_six = PYPROJECT.replace("[]", '["six"]')
    narrowed = with_six.replace('"tests"', '"tests/easy"')
    package = manifest_settings.with_old_checks(
        "package.json", '{"scripts": {"test": "a"}}', '{"dependencies": {"b": "1"}}'
    )

    assert not manifest_settings.same_checks("pyproject.toml", PYPROJECT, narrowed)
    assert tomllib.loads(manifest_settings.with_old_checks("pyproject.toml", PYPROJECT, narrowed)) == tomllib.loads(
        with_six
    )
    assert json.loads(package) == {"scripts": {"test": "a"}, "dependencies": {"b": "1"}}
    assert not manifest_settings.same_checks("package.json", "{}", "[")


@pytest.mark.parametrize(
    ("files", "is_listed"),
    [(["./tests/a[1].py"], True), (["tests/"], True), (["tests/*.py"], True), (["test", "a[1].py", ".", "**"], False)],
)
def test_plan_lists_a_file_by_name_folder_or_glob_and_never_by_listing_everything(files, is_listed):
    assert guarded_files.lists(files, "tests/a[1].py") is is_listed
