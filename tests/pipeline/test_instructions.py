from depute.pipeline import instructions
from depute.testing import turns

from support.project import STARTER
from support.roles import BUILT, findings, task, team, write


def test_imports_are_followed_once_but_not_from_code_or_out_of_the_project(project):
    (project.scratch / "outside.md").write_text("OUTSIDE")
    project.commit(
        {
            "CLAUDE.md": "See @docs/a.md, and `@docs/quoted.md`.\n```\n@docs/quoted.md\n```\n"
            "@../outside.md @.env me@docs/quoted.md",
            "docs/a.md": "FIRST @b.md",
            "docs/b.md": "SECOND @a.md @../CLAUDE.md",
            "docs/quoted.md": "QUOTED",
            ".gitignore": ".env",
            ".env": "PRIVATE",
        }
    )
    text = instructions.with_imports(project.root, "CLAUDE.md", (project.root / "CLAUDE.md").read_text())
    assert [text.count(word) for word in ("FIRST", "SECOND", "QUOTED", "OUTSIDE", "PRIVATE")] == [1, 1, 0, 0, 0]


def test_a_subfolders_rules_reach_those_who_work_there_as_they_were_before_the_work(project):
    rules = {"api/AGENTS.md": "API-RULE @more.md", "api/more.md": "IMPORTED", "web/CLAUDE.md": "WEB-RULE"}
    builder = turns([write("api/v1/part.txt"), write("part-1.txt"), write("api/more.md", "")], BUILT)
    script = team(task(1, files=["api/v1/*.txt"]), builder=builder, reviewer=turns(findings()))
    project.prepare(script, STARTER | rules)

    project.auto()

    for role in ("builder", "verifier", "reviewer"):
        brief = project.model.seen(role)[0].messages[0]
        assert "API-RULE @more.md\n\nIMPORTED" in brief and "WEB-RULE" not in brief
    assert "web/CLAUDE.md" in project.model.seen("builder")[0].text


def test_an_imports_heading_does_not_end_a_roles_section_and_a_large_file_is_only_mentioned(project):
    rules = "| Section | builder |\n|---|---|\n| Code | x |\n\n## Code\nSee @style.md and @big.json\n\nLAST-RULE\n"
    project.prepare(
        team(task(1)), STARTER | {"AGENTS.md": rules, "style.md": "# Style\nIMPORTED", "big.json": "x" * 300_000}
    )
    project.auto()
    assert all(words in project.model.seen("builder")[0].prompt for words in ("IMPORTED", "LAST-RULE"))
