"""Make dashboard.png from the merge page of a real `depute demo`."""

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
        with dashboard(project, viewport={"width": WIDTH, "height": 2000}) as page:
            page.goto(f"{page.url}runs/WORK-01/merge")
            page.wait_for_selector("[data-live=yes] #change")
            shown = {"x": 0, "y": 0, "width": WIDTH, "height": page.locator("#change").bounding_box()["y"] + 260}
            page.screenshot(path=Path(__file__).with_name("dashboard.png"), clip=shown)


if __name__ == "__main__":
    main()
