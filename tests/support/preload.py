"""Imported by the fork server, once, on behalf of every command that the tests run."""

import gc

import alembic.command
import openai.resources
import pydantic_ai.models.anthropic
import pydantic_ai.models.openai
import pytest

import depute.cli.app
import depute.cli.driving
import depute.config
import depute.engines.api.engine
import depute.engines.api.models
import depute.pipeline.templating
import depute.steering.procedures

for name in depute.pipeline.templating._TEMPLATES.list_templates():
    depute.pipeline.templating._TEMPLATES.get_template(name)
# The first client loads much that no import does.
depute.engines.api.models.connect("local:any", depute.config.parse('providers.local.base_url = "http://127.0.0.1:9"'))

gc.freeze()
