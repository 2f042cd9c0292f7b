"""Carries an evaluation as far as it goes. All that it has measured is saved, so the same command resumes it."""

import hashlib
import time
from collections.abc import Callable, Iterable

from depute.atomic_write import save
from depute.config import Settings
from depute.errors import DeputeError, UsageError
from depute.evaluation import contenders, copies
from depute.evaluation.history import Commit
from depute.evaluation.judge import Judge
from depute.evaluation.scores import CONTENDERS, Case, Contender, Score, Scores
from depute.journal.changes import changing
from depute.journal.records import ENDED
from depute.runtime.driver import Driver
from depute.workspace import locks
from depute.workspace.location import Location
from depute.workspace.sandbox.private_home import checkouts_of
from depute.workspace.worktrees.pool import Pool

MOST_LEFT_OUT_IN_A_ROW = 20


class BudgetSpent(DeputeError):
    """The evaluation has cost as much as it may."""


class Evaluation:
    """The replays of one clone's commits under one set of settings."""

    def __init__(self, clone: Location, settings: Settings, budget: float, tell: Callable[[str], None]) -> None:
        self._clone = clone
        self._settings = _for_copies(settings, clone)
        self._budget = budget
        self._tell = tell
        name = hashlib.sha256(settings.model_dump_json(exclude={"limits": {"cost_usd"}}).encode()).hexdigest()
        self.folder = clone.state_folder("evaluations") / name[:8]
        self._file = self.folder / "scores.json"
        self.scores = Scores()
        self.met: list[str] = []
        """The commits that this call has come to. The file may hold others."""

    @property
    def finished(self) -> list[Case]:
        """The cases that both contenders have finished. Only these are compared."""
        return [case for commit in self.met if (case := self.scores.cases[commit]).is_finished]

    async def carry_out(self, candidates: Iterable[Commit], wanted: int) -> None:
        """Replay the first `wanted` usable candidates. Raises `BudgetSpent`, or `DeputeError` if a run is paused."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locks.try_lock(self.folder) as lock:
            if lock is None:
                raise UsageError(f"Another `depute eval` is working in {self.folder}. Wait for it, or stop it.")
            if self._file.exists():
                self.scores = Scores.model_validate_json(self._file.read_bytes())
            location = await copies.make(self.folder / "judge", self._clone, self._settings)
            contenders.require_engines(location)
            judge = Judge(location, self._settings, Pool(location, "judge", self._settings))
            try:
                await self._replay_all(candidates, wanted, judge)
            finally:
                await judge.pool.remove(even_owned=True)

    async def _replay_all(self, candidates: Iterable[Commit], wanted: int, judge: Judge) -> None:
        used = left_out_in_a_row = 0
        for commit in candidates:
            self._tell(f"{commit.id[:8]} {commit.subject}")
            if commit.id not in self.scores.cases:
                self.scores.cases[commit.id] = Case(subject=commit.subject, left_out=await judge.why_unusable(commit))
                self._save()
            self.met.append(commit.id)
            if (case := self.scores.cases[commit.id]).left_out:
                self._tell(f"  left out: {case.left_out}")
                left_out_in_a_row += 1
            else:
                for contender in CONTENDERS:
                    await self._replay(commit, contender, case.scores.setdefault(contender, Score()), judge)
                used, left_out_in_a_row = used + 1, 0
            if used == wanted or left_out_in_a_row == MOST_LEFT_OUT_IN_A_ROW:
                return

    async def _replay(self, commit: Commit, contender: Contender, score: Score, judge: Judge) -> None:
        if score.is_solved is None:
            self._require_budget()
            copy = await copies.make(
                self.folder / commit.id[:12] / contender, self._clone, self._settings, commit.parent
            )
            self._tell(f"  {contender}: working in {copy.root}")
            driver = await contenders.driver_of(contender, copy, commit.message)
            await self._drive(driver, score)
            delivery = await contenders.delivery_of(contender, driver)
            score.is_called_done = delivery.is_called_done
            score.is_solved = delivery.commit is not None and await judge.is_solved(commit, copy.root, delivery.commit)
            self._save()
        word = "called done" if score.is_called_done else "not called done"
        self._tell(f"  {contender}: {'solved' if score.is_solved else 'not solved'}, {word}")

    async def _drive(self, driver: Driver, score: Score) -> None:
        """Drive a run until it ends or needs a person. A run that the budget or an outage stops gets no score."""
        journal, started = driver.journal, time.monotonic()
        try:
            if journal.run(driver.run).state not in ENDED:
                spent_by_others = (self.scores.spent.cost_usd or 0) - (score.usage.cost_usd or 0)
                with changing(journal, driver.run) as change:
                    change.set_run(budget=self._budget - spent_by_others)
                await driver.drive()
        finally:
            score.usage, score.seconds = journal.usage(driver.run), score.seconds + time.monotonic() - started
            self._save()
            await driver.resources.close()
        if (record := journal.run(driver.run)).state == "waiting":
            self._require_budget()
        elif record.state not in ENDED:
            raise DeputeError(f"{driver.run} in {driver.location.root} is {record.state}: {record.reason}")

    def _require_budget(self) -> None:
        if (self.scores.spent.cost_usd or 0) >= self._budget:
            raise BudgetSpent(f"The budget of ${self._budget:g} is spent. To go on, give a larger --budget.")

    def _save(self) -> None:
        save(self._file, self.scores.model_dump_json(indent=1).encode(), shared=True, durable=True)


def _for_copies(settings: Settings, clone: Location) -> Settings:
    """The settings of a copy: the clone is hidden, and nothing is sent to a cluster or a person, or kept warm."""
    hidden = [*settings.workspace.hidden, *map(str, dict.fromkeys([clone.top, *checkouts_of(clone)]))]
    return settings.model_copy(
        update={
            "cluster": None,
            "notify": None,
            "workspace": settings.workspace.model_copy(update={"hidden": hidden}),
            "limits": settings.limits.model_copy(update={"warm_megabytes": 0}),
        }
    )
