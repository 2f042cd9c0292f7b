"""Facts about an interface as lines of text, and the files that list those which must stay true."""

import json


def assert_kept(file, facts, add_new):
    facts, listed = set(facts), set(file.read_text().splitlines())
    if add_new:
        listed |= facts
        file.write_text("".join(f"{line}\n" for line in sorted(listed)))
    assert sorted(listed - facts) == [], "These were promised, and no longer hold."
    assert sorted(facts - listed) == [], "These are new. If they are meant for good, run `make promises`."


def places(name, schema, definitions):
    """Every value that a JSON schema describes, with its path."""
    yield name, schema
    inner = [(name, each) for each in schema.get("anyOf", [])]
    inner += [(name, definitions[schema["$ref"].rpartition("/")[2]])] if "$ref" in schema else []
    inner += [(f"{name}.{key}", each) for key, each in schema.get("properties", {}).items() if key != "native"]
    inner += [(f"{name}[]", schema.get("items")), (f"{name}.*", schema.get("additionalProperties"))]
    for path, each in inner:
        if isinstance(each, dict):
            yield from places(path, each, definitions)


def of_schema(top, whole, *, is_input):
    """What a program may pass in must stay allowed, and what it is given must stay there."""
    for name, schema in places(top, whole, whole.get("$defs")):
        yield from (f"{name} may be {json.dumps(value)}" for value in schema.get("enum", []))
        if schema.get("type", "null") != "null":
            yield f"{name}: {schema['type']}"
        if is_input and "properties" in schema:
            yield f"{name} needs {schema.get('required', [])}"
        if is_input and isinstance(schema.get("default"), str | int | float):
            yield f"{name} = {json.dumps(schema['default'])}"
