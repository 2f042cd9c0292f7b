"""Reading agent files: YAML front matter, then the prompt."""

import hashlib
import re
from pathlib import Path

import yaml

from depute import text
from depute.agents.definition import Agent

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


def load(path: Path) -> Agent:
    source = text.read(path)
    match = _FRONT_MATTER.match(source)
    fields = yaml.safe_load(match[1]) if match else {}
    return Agent(
        name=fields.get("name", path.stem),
        version=hashlib.sha256(source.encode()).hexdigest()[:12],
        description=fields.get("description", ""),
        prompt=source[match.end() if match else 0 :].strip(),
        tools=tuple(fields.get("tools", "").replace(",", " ").split()),
    )
