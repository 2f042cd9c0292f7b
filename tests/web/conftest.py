import os
import shutil
import signal
from contextlib import suppress

import pytest
from playwright.sync_api import expect, sync_playwright
from sqlalchemy import select

from depute.journal import lease, schema
from depute.journal.store import Journal

from support.servers.dashboard import PATIENCE_MS, Dashboard

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture
def dashboard(project):
    dashboard = Dashboard(project)
    yield dashboard
    dashboard.client.close()
    assert "Traceback" not in dashboard.process.stderr, dashboard.process.stderr
    # The drivers that it detached are nobody's children, and only the journal knows them.
    if journal := Journal.existing(project.root / ".git" / "depute"):
        for held in journal.database.read(select(schema.leases)):
            if lease.is_held(journal, held.resource):
                with suppress(ProcessLookupError):
                    os.kill(held.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def browser(commands, tmp_path_factory):
    """For this module alone: Playwright keeps an event loop running, beside which `asyncio.run` fails."""
    chromium = shutil.which("chromium")
    assert chromium, "These tests need `chromium` on PATH."
    expect.set_options(timeout=PATIENCE_MS)
    env = {"PATH": str(commands), "HOME": str(tmp_path_factory.mktemp("browser"))}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET.split(), "--disable-sync"], env=env)


@pytest.fixture
def page(browser, dashboard):
    """Whatever a test does with it, no request leaves the origin, no script fails and the policy blocks nothing."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page, faults = context.new_page(), []
        page.on("request", lambda sent: sent.url.startswith(f"{dashboard.origin}/") or faults.append(sent.url))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog) or dialog.dismiss())
        page.goto(dashboard.url)
        yield page
        assert faults == []
