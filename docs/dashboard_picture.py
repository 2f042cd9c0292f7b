"""Make dashboard.png from a real `depute demo`, at the gate that follows an `overturn`."""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from browser import dashboard
from scratch import Repository, cleared_environment

WIDTH = 1200


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        project = Repository(home / "trip", cleared_environment(home))
        Repository(home, project.env).run("depute", "demo", "trip")
        overturn = ["depute", "overturn", "WORK-01", "D-01", "2"]
        subprocess.run(overturn, cwd=project.root, env=project.env, stdin=subprocess.DEVNULL, capture_output=True)
        with dashboard(project, viewport={"width": WIDTH, "height": 1200}) as page:
            page.goto(f"{page.url}runs/WORK-01")
            page.wait_for_selector("[data-live=yes] .gate")
            graph = page.locator("#canvas").bounding_box()
            shown = {"x": 0, "y": 0, "width": WIDTH, "height": graph["y"] + graph["height"] + 20}
            page.screenshot(path=Path(__file__).with_name("dashboard.png"), clip=shown)


if __name__ == "__main__":
    main()
