"""A running `depute ui`, open in the Chromium that is on PATH."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Page, sync_playwright
from scratch import Repository

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


@contextmanager
def dashboard(project: Repository, **options: Any) -> Iterator[Page]:
    """The home page, signed in. `options` are for Playwright's context."""
    chromium = shutil.which("chromium") or sys.exit("This needs `chromium` on PATH.")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["depute", "ui", "--json"], cwd=project.root, env=project.env, **pipes) as server:
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=chromium, args=QUIET.split(), env=project.env)
                page = browser.new_context(**options).new_page()
                page.goto(json.loads(server.stdout.readline())["url"])
                yield page
        finally:
            server.terminate()
