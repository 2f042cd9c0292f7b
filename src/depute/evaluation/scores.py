"""What an evaluation has measured so far, and the totals with their 95% intervals."""

import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel

from depute.journal.records import Usage

Contender = Literal["alone", "depute"]
CONTENDERS: tuple[Contender, ...] = ("alone", "depute")

_Z = statistics.NormalDist().inv_cdf(0.975)
_RESAMPLES = 2000


class Score(BaseModel):
    """How one contender did on one commit."""

    usage: Usage = Usage()
    seconds: float = 0
    is_called_done: bool = False
    is_solved: bool | None = None
    """Whether the hidden tests pass. None while the contender has not finished."""


class Case(BaseModel):
    """One commit, with each contender's score."""

    subject: str
    left_out: str = ""
    """Why the commit can't be used, if it can't."""
    scores: dict[Contender, Score] = {}

    @property
    def is_finished(self) -> bool:
        return all(name in self.scores and self.scores[name].is_solved is not None for name in CONTENDERS)


class Scores(BaseModel):
    """All the cases of an evaluation, by commit. This is the file from which it resumes."""

    cases: dict[str, Case] = {}

    @property
    def spent(self) -> Usage:
        return sum((score.usage for case in self.cases.values() for score in case.scores.values()), Usage())


@dataclass(frozen=True)
class Estimate:
    """A measured value, and the bounds of its 95% interval."""

    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def of_share(cls, flags: Sequence[bool]) -> Self:
        """Wilson's interval, which holds for few cases and for shares near 0 and 1."""
        size, share = len(flags), statistics.fmean(flags)
        middle = share + _Z**2 / (2 * size)
        spread = _Z * math.sqrt(share * (1 - share) / size + (_Z / (2 * size)) ** 2)
        scale = 1 + _Z**2 / size
        return cls(share, max(0, (middle - spread) / scale), min(1, (middle + spread) / scale))

    @classmethod
    def of_mean(cls, values: Sequence[float]) -> Self:
        """A seeded bootstrap, because costs are skewed. One value has no interval."""
        if len(values) < 2:
            return cls(values[0])
        draw = random.Random(0)
        means = [statistics.fmean(draw.choices(values, k=len(values))) for _ in range(_RESAMPLES)]
        cuts = statistics.quantiles(means, n=40)
        return cls(statistics.fmean(values), cuts[0], cuts[-1])


@dataclass(frozen=True)
class Totals:
    """One contender's results. The first two are shares of the commits, and the rest are means for one commit."""

    solved: Estimate
    falsely_called_done: Estimate
    tokens: Estimate
    dollars: Estimate | None
    """None if a request had no price."""
    seconds: Estimate

    @classmethod
    def of(cls, scores: Sequence[Score]) -> Self:
        is_priced = not any(each.usage.unpriced_requests for each in scores)
        return cls(
            Estimate.of_share([bool(each.is_solved) for each in scores]),
            Estimate.of_share([each.is_called_done and not each.is_solved for each in scores]),
            Estimate.of_mean([each.usage.input_tokens + each.usage.output_tokens for each in scores]),
            Estimate.of_mean([each.usage.cost_usd or 0 for each in scores]) if is_priced else None,
            Estimate.of_mean([each.seconds for each in scores]),
        )
