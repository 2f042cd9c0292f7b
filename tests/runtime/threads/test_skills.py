from pathlib import Path

import pytest

from depute.testing import ToolCall, turns

from support.agents import agent, delegate, skill, then_relay


def use(name, **more):
    return ToolCall("Skill", skill=name, **more)


def result(project):
    return project.depute("run", "lead", "LEAD-ONLY", "--json").json["result"]


def test_a_skill_loads_into_the_thread_and_its_own_files_can_be_read(project):
    folder = Path(project.env["HOME"], ".claude/skills/deploy")
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: Ship it.\n---\nDeploy $ARGUMENTS as steps.txt says.")
    (folder / "steps.txt").write_text("STEPS")
    lead = then_relay(use("deploy", args="staging"), use("hidden"), ToolCall("Read", file_path=f"{folder}/steps.txt"))
    hidden = skill("hidden", "No.", **{"disable-model-invocation": "true"})
    project.prepare({"lead": lead}, agent("lead", "Read, Skill") | hidden)

    assert result(project) == "1\tSTEPS"
    loaded, refused, _ = project.model.requests[-1].outputs
    assert "Deploy staging as steps.txt says." in loaded
    assert 'no skill "hidden"' in refused
    assert len(project.depute("threads", "RUN-01", "--json").json["threads"]) == 1


def test_the_skills_of_an_agent_file_are_in_its_prompt(project):
    project.prepare({"lead": lambda request: request.prompt}, agent("lead", skills="[style]") | skill("style", "TABS"))
    assert "TABS" in result(project)


def test_a_fork_runs_at_any_depth_and_delegates_only_where_depth_allows(project):
    def lead(request):
        if "AUDIT" in request.messages[0]:
            return f"forked with Agent: {'Agent' in request.tools}, saw the lead: {'LEAD-ONLY' in request.text}"
        if "Agent" in request.tools and request.messages[0] == "LEAD-ONLY":
            return turns(use("audit"), delegate("lead"), " / ".join(request.outputs))(request)
        return then_relay(use("audit"))(request)

    files = agent("lead", "Skill, Agent(self)") | skill("audit", "AUDIT", context="fork")
    project.prepare({"lead": lead}, files, "[limits]\ndepth = 2\n")
    near, deep = result(project).split(" / ")
    assert near.startswith("forked with Agent: True, saw the lead: False")
    assert deep.startswith("forked with Agent: False")

    project.configure("[limits]\ndepth = 0\n")
    assert result(project).startswith("forked with Agent: False")


def test_a_fork_runs_as_the_agent_that_it_names_and_cannot_fork_itself(project):
    files = (
        agent("lead", "Skill") | agent("auditor", "Skill") | skill("audit", "AUDIT", context="fork", agent="auditor")
    )
    project.prepare({"lead": then_relay(use("audit")), "auditor": then_relay(use("audit"))}, files)
    assert "already carrying out" in result(project)
    assert project.model.seen("auditor")[0].prompt == "You are auditor."


@pytest.mark.parametrize(("named", "message"), [("auditr", 'Did you mean "auditor"?'), ("auditor", "may not")])
def test_a_fork_never_runs_with_other_tools_than_were_meant(project, named, message):
    files = agent("lead", "Skill, Bash, Agent", disallowedTools="Agent(auditor)") | agent("auditor")
    files |= skill("audit", "AUDIT", context="fork", agent=named)
    project.prepare({"lead": then_relay(use("audit")), "auditor": turns("Audited.")}, files)
    assert message in result(project)
    assert len(project.model.requests) == 2


def test_a_read_only_fork_cannot_get_its_callers_tools_back_through_another(project):
    def lead(request):
        if "FIX" in request.messages[0]:
            return f"tools: {request.tools}"
        return then_relay(use("fix" if "LOOK" in request.messages[0] else "look"))(request)

    files = skill("look", "LOOK", context="fork", agent="Explore") | skill("fix", "FIX", context="fork")
    project.prepare({"lead": lead}, agent("lead", "Skill, Bash") | files)
    assert "Bash" not in result(project)


def test_a_message_to_the_child_of_a_fork_reaches_it_in_the_isolated_agents_worktree(project):
    def lead(request):
        if "AUDIT" in request.messages[0]:
            return then_relay(delegate("worker"))(request)
        return then_relay(ToolCall("Write", file_path="new.txt", content="NEW"), use("audit"))(request)

    def worker(request):
        return ["Ready.", ToolCall("Read", file_path="new.txt"), "".join(request.outputs)][request.turn]

    files = agent("lead", "Skill, Write, Agent(worker)", isolation="worktree") | agent("worker")
    project.prepare({"lead": lead, "worker": worker}, files | skill("audit", "AUDIT", context="fork"))
    result(project)
    assert project.depute("send", "RUN-01", "Read it.", "--thread", "T-3", "--json").json["result"] == "1\tNEW"
