"""Steps that never ran inside a Makefile or a package's script, as far as make and npm tell."""

import re
from contextlib import suppress
from pathlib import Path

from depute.text import one_line

_RECIPE_FAILED = re.compile(r"^g?make(?:\[\d+\])?: \*\*\* \[(?:(.+?):(\d+): )?(.+?)\] Error", re.MULTILINE)
_SCRIPT = re.compile(r"^[>$] .*&& *(.*)$", re.MULTILINE)
_RUNNER = re.compile(r"\b(?:test|jest|vitest|mocha|ava|tape|tap|pytest)\b(?![:/])")


def unrun(command: str, output: str, folder: Path, *, tests_failed: bool) -> str:
    """A description of the steps that a failed make or npm command may have skipped, or an empty string."""
    for makefile, line, target in _RECIPE_FAILED.findall(output):
        if not re.search(rf"\s{re.escape(target)}\s*(?:$|[;&|)]|2?>)", command):
            return f"what make does after `{one_line(target, 80)}`"
        if not makefile or not _ends_recipe(folder / makefile, int(line), folder):
            return f"the rest of make's recipe for `{one_line(target, 80)}`"
    for last in _SCRIPT.findall(output[:2000]):
        if not (tests_failed and _RUNNER.search(last)):
            return f"`{one_line(last, 80)}`"
    return ""


def _ends_recipe(makefile: Path, line: int, folder: Path) -> bool:
    with suppress(OSError):
        if makefile.resolve().is_relative_to(folder.resolve()) and makefile.is_file():
            rest = makefile.read_text(errors="replace").split("\n")[line - 1 :]
            lines = [each for each in "\n".join(rest).replace("\\\n", " ").split("\n") if each.strip()[:1] not in "#"]
            return bool(lines) and "&&" not in lines[0] and not "".join(lines[1:2]).startswith("\t")
    return False
