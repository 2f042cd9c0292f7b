"""Events are stored, so each keeps its name and its fields."""

from pathlib import Path

import depute.pipeline.state.events  # noqa: F401
from depute.journal import events

from support.facts import assert_kept, of_schema


def test_no_event_loses_a_field(pytestconfig):
    schemas = {name: kind.model_json_schema() for name, kind in events._TYPES.items() if not kind.__subclasses__()}
    facts = (fact for name, schema in schemas.items() for fact in of_schema(name, schema, is_input=False))
    assert_kept(Path(__file__).with_name("events.txt"), facts, pytestconfig.getoption("--promise"))
