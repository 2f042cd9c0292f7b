import pytest

from support.servers.cluster import Cluster, Temporal


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    server = Temporal(tmp_path_factory.mktemp("temporal"))
    yield server
    server.stop()


@pytest.fixture
def cluster(project, postgres_server, temporal):
    cluster = Cluster(project, postgres_server.new_database(), temporal)
    yield cluster
    for worker in cluster.workers:
        print(worker.stderr)
        assert "Traceback" not in worker.stderr
    cluster.journal.database.close()
