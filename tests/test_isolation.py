"""The suite's own guard against reaching a live model."""

import os
import shutil

from depute.testing import turns

from support.roles import BUILT, bash, task, team


def test_no_agent_program_of_the_machines_can_be_found():
    assert [shutil.which(name) for name in ("claude", "codex")] == [None, None]


def test_neither_tests_nor_the_commands_they_start_inherit_the_machines_environment(project, env):
    assert set(os.environ) - set(env) == {"PYTEST_CURRENT_TEST", "PYTHONPATH"}
    project.prepare(team(task(1), builder=turns(bash("env > part-1.txt"), BUILT)))
    project.auto()

    seen = dict(line.split("=", 1) for line in project.show("part-1.txt").splitlines())
    added_by_depute_and_bash = {"DEPUTE_SLOT", "DEPUTE_SHELL", "GIT_TERMINAL_PROMPT", "PWD", "SHLVL", "_"}
    for_tools = ("PYDANTIC_AI_NO_", "UV_TOOL_DIR", "npm_config_store_dir", "pnpm_config_store_dir")
    assert {name for name in seen if not name.startswith(for_tools)} <= {*env, *added_by_depute_and_bash}
    assert seen["HOME"] == env["HOME"]
