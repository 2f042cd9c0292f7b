import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute.errors import UsageError
from depute.pipeline.documents.requirement_file import edit_of, parse, render
from depute.pipeline.state.role_results import Criterion, Requirement

DRAFT = Requirement(
    title="Greet",
    summary="Say hello.",
    criteria=[Criterion(id="AC-1", text="It greets."), Criterion(id="AC-2", text="It is fast.", kind="non_functional")],
    non_goals=["Farewells"],
)

PIECES = ["AC-1", "AC-7: ", "ac 2.", ":", "- ", "* ", "1. ", "[x] ", "# ", "## ", "Non-goals", "Acceptance criteria"]
PIECES += ["\\", "**", "`", "<!--", "-->", " ", "\n", "word", "안녕", "é"]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
lines = texts.filter(str.strip)


@st.composite
def requirements(draw):
    kinds = st.sampled_from(["functional", "non_functional"])
    numbers = sorted(draw(st.sets(st.integers(1, 30), min_size=1, max_size=3)))
    return Requirement(
        title=draw(lines),
        summary="\n".join(line.rstrip() for line in draw(texts).strip().split("\n")),
        criteria=[Criterion(id=f"AC-{number}", text=draw(lines), kind=draw(kinds)) for number in numbers],
        non_goals=draw(st.lists(lines, max_size=2)),
    )


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "Requirement.md"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return edit_of(path, DRAFT)

    return save


@settings(max_examples=300)
@given(requirements())
def test_whatever_a_model_writes_is_read_back_the_same(requirement):
    assert parse(render(requirement), "Requirement.md", "Another title") == requirement


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n- ", "\n* "),
        lambda text: text.replace("\n", "  \n") + "\n\n",
        lambda text: text.replace("It greets.", "It\n  greets.").rstrip(),
    ],
    ids=["notepad", "other bullets", "trailing space", "rewrapped"],
)
def test_saving_without_changing_a_word_is_no_edit(saved, resave):
    assert saved(resave(render(DRAFT))) is None


@pytest.mark.parametrize(
    "line",
    [
        "- AC-3: It waves.",
        "\n\n+ AC-3:It waves.",
        "AC-3: It waves.",
        "  * ac3 : It waves.",
        "3. AC 3: It waves.",
        "- [ ] **AC-3:** It waves.",
        "• `AC-3`\uff1aIt waves.",
        "AC-3. It waves.",
        "- AC-3 - It waves.",
        "- AC-3: It\nwaves.",
    ],
)
def test_appended_criterion_is_taken_however_it_is_typed(saved, line):
    assert saved(render(DRAFT) + line).criteria == [*DRAFT.criteria, Criterion(id="AC-3", text="It waves.")]


@pytest.mark.parametrize("comment", ["<!-- - AC-3: It waves. -->", "<!--\n- AC-3: It waves.\n-->"])
def test_criterion_that_is_commented_out_is_gone(saved, comment):
    assert saved(f"{render(DRAFT)}{comment}\n") is None


def test_appended_prose_joins_the_summary(saved):
    edit = saved(render(DRAFT) + "\nBe polite.\n\n## Notes\n\n- In French too.\n")
    assert edit.summary.split() == ["Say", "hello.", "Be", "polite.", "##", "Notes", "-", "In", "French", "too."]
    assert edit.criteria == DRAFT.criteria


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (render(DRAFT) + "- AC-1: Again.\n", "Requirement.md:16: AC-1 is used twice"),
        (render(DRAFT) + "- It waves.\n", "Requirement.md:16: this criterion has no id"),
        (render(DRAFT) + "- AC-3:\n", "can't be used"),
        ("", "has no criteria"),
        (render(DRAFT).encode("utf-16-le"), "Save it as UTF-8"),
    ],
    ids=["repeated", "no id", "no text", "emptied", "utf-16 with no BOM"],
)
def test_edit_that_cannot_be_taken_says_why(saved, content, message):
    with pytest.raises(UsageError, match=message):
        saved(content)


@pytest.mark.parametrize("unseen", ["\x1b[31m", "\u200b", "\ufeff"])
def test_criterion_behind_a_character_that_cannot_be_seen_is_still_one(saved, unseen):
    assert saved(render(DRAFT).replace("- AC-", f"{unseen}- AC-")) is None


@pytest.mark.parametrize("line", ["> - AC-3: It waves.", "| AC-3 | It waves. |", "[AC-3]: It waves."])
def test_criterion_in_another_form_is_refused_rather_than_joined_to_the_one_above(saved, line):
    with pytest.raises(UsageError, match="looks like a criterion"):
        saved(f"{render(DRAFT)}{line}\n")
