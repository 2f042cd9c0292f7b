"""Make a project of small services that all use the old way to check a token, and a table that lists them."""

import sys
from pathlib import Path

FILES = {
    "legacy_auth.py": 'def check(token):\n    return token.startswith("ok")\n',
    "auth.py": 'def verify(token, service):\n    return token == f"ok:{service}"\n',
    ".gitignore": "__pycache__/\n",
}
HANDLER = """\
import legacy_auth


def handle(token):
    return legacy_auth.check(token)
"""

services = [f"service_{number:03}" for number in range(1, int(sys.argv[1]) + 1)]
files = FILES | {f"services/{name}/handler.py": HANDLER for name in services}
files |= {"services.csv": "\n".join(["service", *services, ""]), "pilot.csv": "\n".join(["service", *services[:3], ""])}
for name, content in files.items():
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content)
