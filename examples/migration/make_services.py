"""Make the 180 small services that migrate.py works on."""

from pathlib import Path

HANDLER = """\
import legacy_auth


def handle(token):
    return legacy_auth.check(token)
"""

for number in range(1, 181):
    folder = Path("services", f"service_{number:03}")
    folder.mkdir(parents=True)
    (folder / "handler.py").write_text(HANDLER)
