"""The scripts of the works in the subfolders of tests/stored. Each task mends a function, and a real test shows that.

A stored thread goes on at the turn where it stopped, so keep the turns of these scripts in their places.
"""

from depute.testing import Result, turns

from support import calc
from support.calc import ADD, DOUBLE, GREEN, MENDED, UNITTEST, suite
from support.issues import CONFIRMED
from support.roles import BUILT, ask, builders, finding, findings, pass_all, task, write

FUNCTIONS = {1: ("double", "2 * a", 8), 2: ("triple", "3 * a", 12), 3: ("square", "a * a", 16)}
"""For each task, the function that it mends, the right body, and the right result for 4."""


def source(name, body):
    return f"def {name}(a):\n    return {body}\n"


def case(name, argument, result):
    head = f"import unittest\n\nfrom {name} import {name}\n\n\nclass Case(unittest.TestCase):\n"
    return f"{head}    def test_{name}(self):\n        self.assertEqual({name}({argument!r}), {result})\n"


UNMENDED = GREEN | {f"{name}.py": source(name, "a") for name, _, _ in FUNCTIONS.values()}


def prepare(project, script, files=UNMENDED, more=""):
    """Git ignores depute.toml, because a stand-in for the model's address would change the id of every commit."""
    ignored = {".gitignore": "/depute.toml\n__pycache__/\n"}
    project.prepare(script, files | ignored, f'sandbox = "off"\n{calc.settings()}{more}')


def mending(number, **fields):
    name = FUNCTIONS[number][0]
    usual = {"files": [f"{name}.py", f"test_{name}.py"], "verify": [f"{UNITTEST} test_{name}"]}
    return task(number, title=f"Mend {name}", description=f"Mend {name}, with a test.", **usual | fields)


def mends(number, body=None):
    name, right, result = FUNCTIONS[number]
    return turns(
        [write(f"{name}.py", source(name, body or right)), write(f"test_{name}.py", case(name, 4, result))], BUILT
    )


def specifies(*numbers, **reworded):
    texts = {f"AC_{number}": "{0}(4) is {2}.".format(*FUNCTIONS[number]) for number in numbers} | reworded
    criteria = [{"id": name.replace("_", "-"), "text": text} for name, text in texts.items()]
    return turns(Result(title="Mend the functions", summary="Each returns its argument.", criteria=criteria))


def plans(*tasks):
    return turns(Result(design="Mend each function where it is.", tasks=list(tasks)))


def menders(*numbers):
    return {
        "specifier": specifies(*numbers),
        "planner": plans(*map(mending, numbers)),
        "builder": builders(TASK_01=mends(1), TASK_02=mends(2), TASK_03=mends(3)),
        "verifier": pass_all,
    }


def finds_the_lost_sign(request):
    is_lost = request.domain == "correctness" and "+    return 2 * abs(a)" in request.messages[0]
    return findings(finding(summary="The sign is lost.", file="double.py", line=2)) if is_lost else findings()


def mends_after_asking(name, body, argument, result, question):
    """The test is written before the question, and the function after it."""
    test = write(f"test_{name}_more.py", case(name, argument, result))
    return turns(test, ask(question, ["yes", "no"]), write(f"{name}.py", source(name, body)), BUILT)


ONE_TASK = menders(1)
BATCH = menders(1, 2, 3)
ISSUE = ONE_TASK | {"investigator": turns(CONFIRMED), "reviewer": turns(findings())}

FIX_ROUND = ONE_TASK | {
    "builder": builders(
        TASK_01=mends(1, "2 * abs(a)"), TASK_02=mends_after_asking("double", "2 * a", -4, -8, "Keep the sign?")
    ),
    "reviewer": finds_the_lost_sign,
}

PINS_THE_FAULT = GREEN | {"test_calc.py": suite(add=ADD, double="assert calc.double(4) == 4")}
RULING = ONE_TASK | {
    "planner": plans(mending(1, files=["calc.py"], verify=[])),
    "builder": turns([write("calc.py", MENDED), write("test_calc.py", suite(add=ADD, double=DOUBLE))], BUILT),
}
DOUBT = "Are whole numbers enough?"
RULING_AND_DOUBT = RULING | {
    "verifier": lambda request: pass_all(request) if request.turn else ask(DOUBT, ["yes", "no"])
}

BEFORE_REVISION = menders(1, 2)
REVISION = BEFORE_REVISION | {
    "specifier": specifies(1, 2, 3, AC_2="triple(4) and triple('4') are 12."),
    "planner": plans(
        mending(2, files=["triple.py", "test_triple_more.py"], verify=[f"{UNITTEST} test_triple_more"]), mending(3)
    ),
    "builder": builders(TASK_02=mends_after_asking("triple", "3 * int(a)", "4", 12, "Only digits?"), TASK_03=mends(3)),
}
