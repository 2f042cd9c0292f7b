"""Imported by the fork server, once, on behalf of every command that the tests run."""

import gc

import alembic.command
import openai.resources
import pydantic_ai.models.anthropic
import pydantic_ai.models.openai
import pytest

import depute.cli.app
import depute.cli.driving
import depute.cli.procedures
import depute.engines.api.engine

gc.freeze()
