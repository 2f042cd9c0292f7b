"""The examples in the README and the docs."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# In a terminal a gate is asked on the spot. Here it parks, which is no failure.
_PRELUDE = 'set -eo pipefail; depute() { command depute "$@" || test $? = 3; }\n'


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())]


def example(page, words="", language="sh"):
    """The page's shortest block with these words in it."""
    pages = [each for each in PAGES if each.stem == page]
    return min((block for block in blocks(language, pages) if words in block), key=len)


def follow(project, steps):
    """Run them in a shell, as they are written, and return what they print."""
    done = subprocess.run(
        ["bash", "-c", _PRELUDE + steps], cwd=project.cwd, env=project.env, input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
