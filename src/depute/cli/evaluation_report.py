"""Shows an evaluation's results, as a table or as JSON."""

from collections.abc import Callable
from dataclasses import asdict

from depute.evaluation.replay import Evaluation
from depute.evaluation.scores import CONTENDERS, Estimate, Totals
from depute.journal.records import Json
from depute.steering.formatting import spend
from depute.text import count

_ROWS: dict[str, tuple[str, Callable[[float], str]]] = {
    "solved": ("Solved", "{:.0%}".format),
    "falsely_called_done": ("Falsely called done", "{:.0%}".format),
    "tokens": ("Tokens a commit", "{:,.0f}".format),
    "dollars": ("Dollars a commit", "{:,.2f}".format),
    "seconds": ("Seconds a commit", "{:,.0f}".format),
}


def as_json(evaluation: Evaluation) -> Json:
    cases = [{"commit": each, **evaluation.scores.cases[each].model_dump(mode="json")} for each in evaluation.met]
    return {
        "folder": str(evaluation.folder),
        "commits": len(evaluation.finished),
        **{name: asdict(totals) for name, totals in _totals(evaluation).items()},
        "spent": asdict(evaluation.scores.spent),
        "cases": cases,
    }


def lines(evaluation: Evaluation) -> list[str]:
    footer = [f"Spent so far: {spend(evaluation.scores.spent)}.", f"The runs are in {evaluation.folder}"]
    if not (totals := _totals(evaluation)):
        return ["No commit has been replayed by both.", *footer]
    rows = [[count(len(evaluation.finished), "commit"), "One agent alone", "depute"]]
    rows += [
        [label, *(_cell(getattr(each, field), shown) for each in totals.values())]
        for field, (label, shown) in _ROWS.items()
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [*table, "", "In brackets are 95% intervals.", *footer]


def _totals(evaluation: Evaluation) -> dict[str, Totals]:
    cases = evaluation.finished
    return {name: Totals.of([case.scores[name] for case in cases]) for name in CONTENDERS if cases}


def _cell(estimate: Estimate | None, shown: Callable[[float], str]) -> str:
    if estimate is None:
        return "unknown"
    if estimate.low is None or estimate.high is None:
        return shown(estimate.value)
    return f"{shown(estimate.value)} ({shown(estimate.low)} to {shown(estimate.high)})"
