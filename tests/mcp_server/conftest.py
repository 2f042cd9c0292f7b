import pytest

from support.hosts import end_drivers


@pytest.fixture
def project(project):
    yield project
    end_drivers(project)
