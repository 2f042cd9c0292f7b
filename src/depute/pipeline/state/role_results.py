"""The results that each role hands back. They are stored, so fields may be added but never renamed.

A class's docstring and its fields' descriptions are part of the schema that the model is shown.
"""

import re
from collections import Counter
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from depute.config import Check, check_table
from depute.text import one_line

MOST_TASKS = 500
MOST_FINDINGS = 100
MOST_SUB_ISSUES = 20
LONGEST_COMMAND = 10_000

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Kind = Literal["behaviour", "refactor", "tests", "prose"]
"""What a task changes, and so what can prove it."""

CommentAction = Literal["fix", "revise", "answer", "none"]

_NOTHING = re.compile(r"(?i)\W*(?:none|nothing|no|n/?a|nil|null|false)?(?: (?:is )?(?:left|left undone|undone))?\W*")


def _filled(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("must not be empty or hold a NUL")
    return text.strip()


def _as_text(value: Any) -> Any:
    """Accept a list or a boolean where text is wanted, since models often give those."""
    if isinstance(value, bool):
        return "yes" if value else ""
    return "\n".join(map(str, value)) if isinstance(value, list) else value


def _as_kind(value: Any) -> Any:
    return value.strip().lower().replace("behavior", "behaviour") or "behaviour" if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_lines(value: Any) -> Any:
    return [line for line in value.splitlines() if line.strip()] if isinstance(value, str) else value


def _unless_nothing(text: str) -> str:
    """Models write "None" where they mean to leave a field empty."""
    return "" if _NOTHING.fullmatch(text) else text


Text = Annotated[str, AfterValidator(_filled)]
Line = Annotated[Text, AfterValidator(one_line), AfterValidator(_filled)]
Remark = Annotated[str, BeforeValidator(_as_text), AfterValidator(str.strip)]
TaskKind = Annotated[Kind, BeforeValidator(_as_kind)]
Names = Annotated[list[str], BeforeValidator(_as_list)]


class Result(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Criterion(Result):
    id: str = Field(pattern=r"^AC-[0-9]{1,6}$")
    text: Line
    kind: Literal["functional", "non_functional"] = "functional"


class Requirement(Result):
    title: Line
    summary: str
    criteria: list[Criterion] = Field(min_length=1)
    non_goals: Annotated[list[Line], BeforeValidator(_as_lines)] = []

    @property
    def texts(self) -> dict[str, str]:
        return {criterion.id: criterion.text for criterion in self.criteria}

    def problems(self) -> list[str]:
        return [f"{name} is used more than once" for name in repeated(c.id for c in self.criteria)]


class Task(Result):
    id: str = Field(pattern=r"^TASK-[0-9]{1,6}$")
    title: Line
    description: Text
    depends_on: list[str] = []
    files: list[str] = []
    criteria: list[str]
    verify: list[Annotated[Text, Field(max_length=LONGEST_COMMAND)]]
    kind: TaskKind = "behaviour"
    unchanged: Names = Field(default=[], description="Its criteria that say that something must not change")
    judged: Names = Field(default=[], description="Its criteria that no test can cover, such as wording")

    @property
    def marks(self) -> list[str]:
        """Each way in which the task is excused from needing a test that fails without it, to show at a gate."""
        excuses = {"must not change": self.unchanged, "only the verifier judges": self.judged}
        kinds = [] if self.kind == "behaviour" else [f"kind: {self.kind}"]
        return kinds + [f"{excuse}: {', '.join(names)}" for excuse, names in excuses.items() if names]


class OnlyTask(Result):
    title: Line
    description: Text
    files: list[str] = []
    verify: list[Annotated[Text, Field(max_length=LONGEST_COMMAND)]] = []
    kind: TaskKind = "behaviour"
    unchanged: Names = Field(default=[], description="Criteria that say that something must not change")
    judged: Names = Field(default=[], description="Criteria that no test can cover")


class Specification(Requirement):
    assumptions: Annotated[list[Line], BeforeValidator(_as_lines)] = []
    found: Remark = Field(default="", description="What you learnt of the code that a builder needs")
    task: OnlyTask | None = Field(default=None, description="Only if one small commit does it all")

    @property
    def requirement(self) -> Requirement:
        """The requirement alone. Its summary has the assumptions, for a person to edit and for roles to read."""
        assumed = [f"Assumed: {each}" for each in self.assumptions if each not in self.summary]
        summary = "\n\n".join([self.summary, *assumed]) if assumed else self.summary
        return Requirement(title=self.title, summary=summary, criteria=self.criteria, non_goals=self.non_goals)

    @property
    def only_task(self) -> Task | None:
        return Task(id="TASK-01", criteria=list(self.requirement.texts), **dict(self.task)) if self.task else None


class Plan(Result):
    design: str
    tasks: list[Task] = Field(max_length=MOST_TASKS)
    setup: SkipJsonSchema[str] = ""
    checks: SkipJsonSchema[dict[str, Check]] = {}


class NewPlan(Plan):
    """Only a new project's planner is asked for these."""

    tasks: list[Task] = Field(min_length=1, max_length=MOST_TASKS)
    setup: str = Field(default="", description="The command that installs the dependencies in a fresh checkout")
    checks: dict[str, Annotated[Check, BeforeValidator(check_table)]] = Field(default={}, description="By short name")


class RulingPlan(Plan):
    """The planner's ruling on an edit to tests: the one task, with the edited files listed if it may have them."""

    outdated: Names = Field(default=[], description="Each failing test that the task makes wrong, by name")


class Amendment(Result):
    """What a revision changes in a plan."""

    design: str = ""
    tasks: list[Task] = Field(default=[], max_length=MOST_TASKS, description="Changed and new ones")
    remove: list[str] = Field(default=[], description="Ids of tasks whose code is to go")
    retire: list[str] = Field(default=[], description="The user's own commands that the revision makes wrong")


class Handoff(Result):
    what: Text = Field(description="What you changed, and the names that later tasks will use")
    why: Remark = Field(description="Why this way")
    caution: Remark = Field(default="", description="What could trip up the next builder")
    incomplete: Annotated[Remark, AfterValidator(_unless_nothing)] = Field(
        default="", description="What the task asks for that you left undone. Leave it out if nothing"
    )
    tests: dict[str, Names] = Field(default={}, description="For each criterion's id, the names of its tests")
    kind: TaskKind | None = Field(default=None, description="Only if your brief asks for it")
    replan: Remark = Field(default="", description="Only if the task can't be done as planned: why not")
    subject: str = Field(default="", description="A commit subject, if the project's rules forbid the task's title")


class Judgement(Result):
    id: str
    met: bool
    evidence: Text


class Verdict(Result):
    verdict: Literal["pass", "fail"]
    criteria: list[Judgement]
    feedback: Remark = ""

    def problems(self, criteria: list[str]) -> list[str]:
        judged = {judgement.id for judgement in self.criteria}
        if self.verdict == "fail":
            return []
        return [f"a pass must address {name}" for name in criteria if name not in judged]

    def passes(self, criteria: list[str]) -> bool:
        """A pass that calls one of the task's criteria unmet is no pass."""
        return self.verdict == "pass" and all(each.met for each in self.criteria if each.id in criteria)


class Finding(Result):
    severity: Annotated[Severity, BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)]
    file: Annotated[Line, AfterValidator(lambda path: path.removeprefix("./"))]
    line: int = Field(ge=1)
    summary: Line
    scenario: Text = Field(description="How to make it fail, and what then happens")


class Findings(Result):
    findings: list[Finding] = Field(max_length=MOST_FINDINGS)


class Handling(Result):
    comment: int = Field(description="The comment's number")
    action: Annotated[CommentAction, BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)]
    words: Annotated[Text, BeforeValidator(_as_text)]


class Handlings(Result):
    comments: list[Handling]

    def problems(self, how_many: int) -> list[str]:
        is_whole = sorted(each.comment for each in self.comments) == list(range(1, how_many + 1))
        return [] if is_whole else [f"give each comment from 1 to {how_many} exactly once"]


class SubIssue(Result):
    title: Line
    body: Text
    depends_on: list[int | str] = Field(default=[], description="Positions in this list, from 1")


class Investigation(Result):
    verdict: Literal["confirmed", "invalid", "already_done"]
    evidence: Annotated[Text, BeforeValidator(_as_text)]
    sub_issues: list[SubIssue] = Field(default=[], max_length=MOST_SUB_ISSUES)

    def needs(self, position: int) -> list[int]:
        """Models also name them by title. 0 stands for one that is unknown."""
        known = {name: n for n, each in enumerate(self.sub_issues, 1) for name in (each.title, str(n))}
        return [known.get(str(name), 0) for name in self.sub_issues[position - 1].depends_on]

    def order(self) -> list[int]:
        positions = range(1, len(self.sub_issues) + 1)
        return list(TopologicalSorter({position: self.needs(position) for position in positions}).static_order())

    def problems(self) -> list[str]:
        try:
            return [f"depends_on takes positions from 1 to {len(self.sub_issues)}"] if 0 in self.order() else []
        except CycleError:
            return ["the sub-issues depend on each other in a cycle"]


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, times in Counter(names).items() if times > 1]
