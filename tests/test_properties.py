"""Random plans meet random failures, answers and kills. What must hold is read from git and from the model's side."""

import random
import signal
from collections import Counter
from functools import partial

import pytest

from depute.journal.store import Journal
from depute.testing import Result, turns

from support.launching import crash
from support.project import BRANCH
from support.roles import BUILT, ask, number_of, pass_all, task, team, write

pytestmark = pytest.mark.slow

SEEDS, MANY_SEEDS = 2, 24
KILLS = 6
KILL_POINTS = {"write": 60, "effect": 30, "landing": 5}

# What an attempt writes says what will refuse it: the quick check, the suite at landing, or the verifier.
FLAWS = ("fails-quick", "fails-suite", "fails-suite", "fails-verifier")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(MANY_SEEDS if metafunc.config.getoption("--every-crash") else SEEDS))


class Story:
    """One work, its scripted team, and a person who answers at random."""

    def __init__(self, project, seed):
        self.project, self.dice = project, random.Random(seed)
        self.auto, self.attempts = seed % 2 == 0, self.dice.randint(1, 2)
        numbers = range(1, self.dice.randint(3, 5) + 1)
        self.needs = {n: [earlier for earlier in range(1, n) if self.dice.random() < 0.3] for n in numbers}
        self.flaws = {n: self.dice.choices(FLAWS, k=self.dice.choice([0, 0, 1, 2])) for n in numbers}
        self.asking = {n for n in numbers if self.dice.random() < 0.25}
        self.clashing = {n for n in numbers if self.dice.random() < 0.3}
        self.passes = project.shared / "passes"
        self.approved, self.answered, self.skipped, self.retries = set(), set(), set(), Counter()

        tasks = [task(n, after) for n, after in self.needs.items()]
        project.prepare(
            team(*tasks, builder=self.builder, verifier=self.verifier), settings=project.sharing + self.settings()
        )
        self.journal = Journal(project.root / ".git" / "depute")

    def settings(self):
        def check(name):
            return f"! grep -qs fails-{name} part-* && echo {name} $(git rev-parse HEAD:) >> {self.passes}"

        # The queue waits for company for as long as the suite took on the base.
        suite = f'{{ run = "ls part-* || sleep 1; {check("suite")}", when = "land" }}'
        return f'[limits]\nattempts = {self.attempts}\n[checks]\nquick = "{check("quick")}"\nsuite = {suite}'

    def text(self, number, attempt):
        flaws = self.flaws[number]
        return f"part {number} attempt {attempt} {flaws[attempt - 1] if attempt <= len(flaws) else 'sound'}"

    def builder(self, request):
        number = number_of(request)
        files = [f"part-{number}.txt", *["shared.txt"] * (number in self.clashing)]
        question = [ask(irreversible=True)] * (number in self.asking and request.attempt == 1)
        return turns(*question, [write(name, self.text(number, request.attempt)) for name in files], BUILT)(request)

    def verifier(self, request):
        if "fails-verifier" in self.text(number_of(request), request.attempt):
            return Result(verdict="fail", criteria=[], feedback="Not like that.")
        return pass_all(request)

    def drive(self, kill):
        kind = self.dice.choice(list(KILL_POINTS))
        before = partial(crash.after, kind, self.dice.randint(1, KILL_POINTS[kind])) if kill else None
        begin = ["work", "Add the parts.", *["--auto"] * self.auto]
        process = self.project.start(*(["resume", "WORK-01"] if self.journal.runs() else begin), before=before)
        code = process.wait()
        assert code in (0, 1, 3, 4, -signal.SIGKILL) and "Traceback" not in process.stderr, process.stderr
        return code

    def step_in(self):
        for gate in self.journal.gates("WORK-01", "open"):
            question = gate.question
            if question.kind != "decision":
                self.judge(gate)
            elif question.thread:
                self.tell("answer", "2", "--gate", gate.id)
                self.answered.add(question.task)
            else:
                self.rescue(question.task, gate)
        for each in self.journal.tasks("WORK-01"):
            if each.state == "failed":
                self.rescue(each.id)

    def judge(self, gate):
        if self.dice.random() < 0.3:
            self.tell("reject", "--note", "Again.")
        else:
            self.tell("approve")
            self.approved.add(gate.question.kind)

    def rescue(self, name, gate=None):
        way = self.dice.choice(["retry", "retry", "skip"])
        self.tell(*(["answer", way, "--gate", gate.id] if gate and self.dice.random() < 0.5 else [way, name]))
        if way == "skip":
            self.skipped.add(name)
        else:
            self.retries[name] += 1

    def tell(self, command, *rest):
        self.project.depute(command, "WORK-01", *rest, "--no-run")

    def events(self, kind):
        return [event.data for event in self.journal.events("WORK-01") if event.type == kind]


def test_nothing_starts_early_passes_a_gate_lands_red_or_is_lost(project, seed):
    story, kills = Story(project, seed), 0
    for _ in range(40):
        code = story.drive(kill=kills < KILLS)
        kills += code == -signal.SIGKILL
        if story.journal.runs():
            assert_every_tip_passed_its_checks(story)
            assert_no_gate_was_skipped(story)
            assert_no_task_started_early(story)
            if code in (0, 4):
                break
            story.step_in()

    assert_every_attempt_is_reachable(story)
    done = project.status()
    landed = project.git("log", "--format=%(trailers:key=Depute-Task,valueonly)", f"main..{BRANCH}").split()
    assert (done.json["state"], done.json["verified"], code) == ("done", not story.skipped, 4 if story.skipped else 0)
    assert sorted(landed) == sorted(done.tasks.keys() - story.skipped)
    print(f"{kills} kills, {len(landed)} commits in {len(landed_tips(project))} moves, attempts {done.attempts}")


def assert_no_gate_was_skipped(story):
    model = story.project.model
    if not story.auto:
        assert "requirement" in story.approved or not model.seen("planner")
        assert "plan" in story.approved or not model.seen("builder")
    went_on = {r.task for r in model.seen("builder") if number_of(r) in story.asking and (r.turn or r.attempt > 1)}
    assert went_on <= story.answered
    spent = Counter(each["task"] for each in story.events("attempt_refused") if each["objection"]["kind"] != "conflict")
    assert not [name for name in spent if spent[name] > story.attempts * (1 + story.retries[name])]


def assert_no_task_started_early(story):
    for started in story.events("attempt_started"):
        needs = story.needs[int(started["task"].removeprefix("TASK-"))]
        parts = {f"part-{number}.txt" for number in needs if f"TASK-{number:02}" not in story.skipped}
        assert not parts or parts <= story.project.files(started["base"])


def assert_every_tip_passed_its_checks(story):
    for tree in landed_tips(story.project):
        assert {f"quick {tree}", f"suite {tree}"} <= set(story.passes.read_text().splitlines())
        assert "fails-" not in story.project.git("diff", "main", tree)


def assert_every_attempt_is_reachable(story):
    for number, attempt in {(number_of(request), request.attempt) for request in story.project.model.seen("builder")}:
        ref = f"refs/depute/WORK-01/TASK-{number:02}/attempt-{attempt}"
        assert story.project.show(f"part-{number}.txt", ref) == story.text(number, attempt)


def landed_tips(project):
    """The tree of each, from the reflog, but for the commit that the work started from."""
    exists = project.git("branch", "--list", BRANCH)
    return project.git("reflog", "--format=%T", BRANCH).split()[:-1] if exists else []
