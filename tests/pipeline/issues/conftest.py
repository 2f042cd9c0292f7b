from functools import partial

import pytest

from support.issues import hosted_project


@pytest.fixture
def host(project, publish, forge_settings):
    return partial(hosted_project, project, publish, forge_settings)
