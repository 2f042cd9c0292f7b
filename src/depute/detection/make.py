"""A Makefile's conventional targets."""

import re

from depute.config import Check
from depute.detection.folder import Folder, Toolchain

MANIFESTS = ("GNUmakefile", "makefile", "Makefile")

# Never `install`, which by convention writes outside the project.
_TARGETS = {"lint": ("lint",), "test": ("test", "tests", "check"), "setup": ("setup", "deps", "bootstrap")}


def detect(folder: Folder) -> Toolchain | None:
    rules = re.findall(r"(?m)^([\w./ -]+)::?(?![:=])", folder.text(*MANIFESTS))
    targets = {target for rule in rules for target in rule.split()}
    commands = {
        name: f"make {target}" for name, known in _TARGETS.items() for target in reversed(known) if target in targets
    }
    setup = commands.pop("setup", None)
    return Toolchain("make", {name: Check(run=run) for name, run in commands.items()}, setup) if commands else None
