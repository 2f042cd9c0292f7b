"""A Makefile's conventional targets."""

import re

from depute.config import Check
from depute.detection import unattended
from depute.detection.folder import Folder, Toolchain

MANIFESTS = ("GNUmakefile", "makefile", "Makefile")

# Never `install`, which by convention writes outside the project.
_TARGETS = {"lint": ("lint",), "test": ("test", "tests", "check"), "setup": ("setup", "deps", "bootstrap")}


def detect(folder: Folder) -> Toolchain | None:
    rules = _rules(folder.text(*MANIFESTS))
    commands = {
        name: f"make {target}"
        for name, known in _TARGETS.items()
        for target in reversed(known)
        if target in rules and unattended.can_run(_recipe(target, rules, set()))
    }
    setup = commands.pop("setup", None)
    return Toolchain("make", {name: Check(run=run) for name, run in commands.items()}, setup) if commands else None


def _rules(source: str) -> dict[str, tuple[list[str], str]]:
    """The prerequisites and the recipe of each target."""
    found = re.findall(r"(?m)^([\w./ -]+)::?(?![:=])(.*)((?:\n\t.*)*)", source)
    return {target: (needs.split(), recipe) for targets, needs, recipe in found for target in targets.split()}


def _recipe(target: str, rules: dict[str, tuple[list[str], str]], seen: set[str]) -> str:
    """All that making a target runs, as far as the Makefile spells it out."""
    seen.add(target)
    needs, recipe = rules[target]
    needs = [*needs, *" ".join(re.findall(r"(?:\$[({]MAKE[)}]|\bmake) (.*)", recipe)).split()]
    return recipe + "".join(_recipe(each, rules, seen) for each in needs if each in rules and each not in seen)
