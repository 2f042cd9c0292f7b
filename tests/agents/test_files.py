import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.agents import files
from depute.agents.catalog import Catalog
from depute.agents.grants import STANDARD
from depute.errors import UsageError

from support.agents import agent

EVERY_TOOL = [*STANDARD, "Agent", "SendMessage", "mcp__db__query"]


@pytest.fixture
def load(tmp_path):
    def load(front, encoding="utf-8", newline="\n"):
        (tmp_path / "a.md").write_text(f"---\n{front}\n---\nThe prompt.\n", encoding=encoding, newline=newline)
        return files.load(tmp_path / "a.md", tmp_path)

    return load


def usable(definition):
    return [tool for tool in EVERY_TOOL if definition.may_use(tool)]


@pytest.mark.parametrize(
    "tools",
    [
        "tools: Read, Grep",
        "tools: Read Grep",
        'tools: ["Read", "Grep"]',
        "tools:\n  - Read\n  - Grep",
        "tools:\n\t- Read\n\t- Grep",
        "tools:Read,Grep,",
        "Tools: read; GREP",
        "allowed-tools: Read, Grep",
        "tools: Read, Grep  # only these",
    ],
)
@pytest.mark.parametrize("description", ["Plain.", "Triggers on: 'groom', 'refine'.\nuser: do it\nassistant: I will"])
def test_a_tools_line_means_the_same_however_it_is_typed(load, tools, description):
    loaded = load(f"name: a\ndescription: {description}\n{tools}")
    assert usable(loaded) == ["Read", "Grep"]
    assert loaded.description == description
    assert loaded.problems == ()


def test_a_file_saved_on_windows_is_the_same_agent_with_the_same_version(load):
    front = "name: net-4.8\ntools: Read\nmaxTurns: 5\neffort: high\nisolation: worktree"
    assert load(front, "utf-8-sig", "\r\n") == load(front)
    assert load(front).version != load(front.replace("5", "6")).version
    assert (load(front).name, load(front).max_turns, load(front).isolated) == ("net-4.8", 5, True)


@pytest.mark.parametrize(
    ("front", "tools", "reported"),
    [
        ("name: a", list(STANDARD), None),
        ("tools:", [], None),
        ("tools: WebFetch", [], "WebFetch"),
        ("tools: Read, Bash(git log:*)", ["Read"], "Bash(git log:*)"),
        ("tools: Read, Bash\ndisallowedTools: Bash(rm *)", ["Read"], "whole tool is denied"),
        ("tools: Read, Agent\ndisallowedTools: Task", ["Read"], None),
        ("tools: Read, Write, Bash\npermissionMode: plan", ["Read"], "plan"),
        ("tools: Read\ncolor: blue", ["Read"], "color"),
        ("tools: Read\nmcpServers: [db]", ["Read"], '"db" is left out'),
        ("tools: Task(b)", ["Agent", "SendMessage"], None),
    ],
)
def test_what_is_not_supported_is_reported_and_never_widens(load, front, tools, reported):
    loaded = load(front)
    assert usable(loaded) == tools
    assert [reported in problem for problem in loaded.problems] == ([True] if reported else [])


def test_a_guard_that_cannot_be_run_becomes_a_confirmation(load):
    loaded = load("tools: Read, Bash\nhooks:\n  PreToolUse:\n    - matcher: Bash")
    assert [loaded.must_ask("Read"), loaded.must_ask("Bash")] == [False, True]


@pytest.mark.parametrize(
    ("front", "message"),
    [
        ("tool: Read", 'Did you mean "tools"?'),
        ("description: Use when: asked\ndisalowedTools: Bash", 'Did you mean "disallowedTools"?'),
        ("ask: Bsh", 'Did you mean "Bash"?'),
        ("tools: Read\ntools: Bash", "given twice"),
        ("isolation: container", 'only "worktree"'),
        ("maxTurns: many", "whole number"),
    ],
)
def test_a_slip_that_would_widen_an_agent_is_refused(load, front, message):
    with pytest.raises(UsageError, match=r"a\.md: ") as raised:
        load(front)
    assert message in str(raised.value)


def test_rosters_are_read_with_self_and_versions(load):
    loaded = load("name: a\ntools: Read, Agent(b, self, c@1234abcd), Grep\ndisallowedTools: Agent(d)")
    assert (loaded.roster, loaded.barred) == (("b", "a", "c@1234abcd"), ("d",))


FRAGMENTS = ["name", "tools", "description", "mcpServers", "hooks", ":", ": ", "\n", " ", "- ", *"[]{}()\"'*&#|é\t"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_any_front_matter_loads_or_is_refused_by_name(tmp_path_factory, front):
    path = tmp_path_factory.getbasetemp() / "fuzzed.md"
    path.write_text(f"---\n{front}\n---\nThe prompt.")
    try:
        assert files.load(path, path.parent).prompt == "The prompt."
    except UsageError as error:
        assert str(error).startswith(str(path))


def test_folders_are_searched_in_order_and_a_broken_file_is_not_replaced_by_a_namesake(project):
    home = Path(project.env["HOME"])
    for name in ("mine", "shadowed", "broken"):
        (home / ".claude/agents").mkdir(parents=True, exist_ok=True)
        (home / f".claude/agents/{name}.md").write_text("---\ndescription: From home.\n---\n")
    project.write(
        agent("shadowed") | {".depute/agents/broken.md": "---\ntools: Read\n", ".claude/agents/README.md": "#"}
    )

    catalog = Catalog.of(project.root)

    assert {name: each.description for name, each in catalog.agents.items()} == {
        "mine": "From home.",
        "shadowed": "The shadowed.",
    }
    assert [Path(problem.path).name for problem in catalog.problems] == ["broken.md"]
    assert "front matter" in project.depute("run", "broken", "Go.", expect=2).stderr


def test_agents_are_listed_and_shown(project):
    project.write(agent("helper", "Read, WebFetch"))
    listed = project.depute("agents", "list", "--json").json
    assert [set(each) for each in listed["agents"]] == [{"name", "description", "version", "path"}]
    assert "WebFetch" in listed["problems"][0]["message"]
    assert listed["agents"][0]["version"] in project.depute("agents", "list").stdout
    assert "You are helper." in project.depute("agents", "show", "helper").stdout
    assert "Bash" in json.loads(project.depute("agents", "show", "builder", "--json").stdout)["tools"]
    assert 'Did you mean "helper"?' in project.depute("agents", "show", "helpr", expect=2).stderr


@pytest.mark.parametrize(
    "tools",
    [
        "tools: Read, Bash(echo $(date) Write)",
        "tools: Read, (Write)",
        "tools:\n\t- Read\n\t# - Write",
        "tools:\n\t- Read  # and later Write",
    ],
)
def test_a_tool_in_brackets_or_in_a_comment_is_not_granted(load, tools):
    assert usable(load(tools)) == ["Read"]


@pytest.mark.parametrize(
    ("front", "message"),
    [
        ("tools: All tools except Bash, Write", "disallowedTools"),
        ("tools: Read, but never Bash", "disallowedTools"),
        ("description: Reads.\n  tools: Read", "start of its line"),
        ("name: a\n tools: Read", "start of its line"),
        ("description: Use when: asked\n\tdisallowedTools: Bash", "start of its line"),
    ],
)
def test_a_restriction_that_would_be_read_as_its_opposite_is_refused(load, front, message):
    with pytest.raises(UsageError, match=message):
        load(front)


@pytest.mark.parametrize("tools", ['"tools": Read', "allowed tools: Read", "tools\u00a0: Read"])
def test_a_description_that_is_not_yaml_does_not_swallow_the_tools_line(load, tools):
    assert usable(load(f"description: Use when: asked\n{tools}")) == ["Read"]


@pytest.mark.parametrize("ask", ["true", "all", "Always", '"*"'])
def test_ask_may_mean_every_tool(load, ask):
    loaded = load(f"ask: {ask}")
    assert (loaded.must_ask("Bash"), loaded.problems) == (True, ())


@pytest.mark.parametrize(
    "guard", ["ask: Flow", "ask: Flow(bin/my.notes.py)", "ask: my_notes", "permissionMode: default"]
)
def test_a_script_can_be_made_to_wait_for_a_confirmation(load, guard):
    assert load(f"tools: Flow(bin/my.notes.py)\n{guard}").must_ask("my_notes")


@pytest.mark.parametrize(
    "guard", ["disallowedTools: Flow", "disallowedTools: notes", "disallowedTools: '*'", "permissionMode: plan"]
)
def test_a_script_can_be_denied(load, guard):
    assert load(f"tools: Flow(notes.py)\n{guard}").scripts == ()


def test_barring_knows_self_and_versions(load):
    assert load("name: a\ntools: Agent\ndisallowedTools: Agent(self, b@1234)").barred == ("a", "b")


def test_mcp_tools_are_matched_under_the_names_that_a_model_is_given(load):
    loaded = load("mcpServers: [{my.db: {command: db}}]\ndisallowedTools: mcp__my.db__drop.table")
    assert [loaded.may_use(f"mcp__my_db__{tool}") for tool in ("query", "drop_table")] == [True, False]
    named = load("mcpServers: [{my.db: {command: db}}]\ntools: mcp__my.db__query")
    assert [named.may_use(f"mcp__my_db__{tool}") for tool in ("query", "drop_table")] == [True, False]
    assert (list(named.mcp_servers), named.problems) == (["my.db"], ())


def test_a_broken_file_holds_the_name_that_it_gives_itself(project):
    project.write(agent("helper", None) | {".depute/agents/01-safe.md": "---\nname: helper\ntool: Read\n---\n"})
    with pytest.raises(UsageError, match=r"01-safe\.md"):
        Catalog.of(project.root).agent("helper")


def test_show_gives_the_users_own_agent_even_if_a_role_has_its_name(project):
    project.write(agent("planner"))
    assert "You are planner." in project.depute("agents", "show", "planner").stdout


def test_an_indented_example_in_a_description_is_just_text(load):
    assert "model: opus" in load("description: Use when: asked\n  model: opus\n  tools: any\ntools: Read").description


@pytest.mark.parametrize("unseen", ["\x1b[31m", "\u200b"])
def test_character_that_cannot_be_seen_does_not_hide_a_restriction(load, unseen):
    assert usable(load(f"description: Reads.\n{unseen}tools: Read")) == ["Read"]
