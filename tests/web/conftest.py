import os
import signal
from contextlib import suppress

import pytest
from sqlalchemy import select

from depute.journal import lease, schema
from depute.journal.store import Journal

from support.servers.dashboard import Dashboard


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
