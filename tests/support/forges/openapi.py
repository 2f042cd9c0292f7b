"""GitHub's published OpenAPI description, as a judge of requests and replies."""

import json
import re
from functools import cache, cached_property

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

from support.forges.forge import INSTALLED

# The description leaves these to GitHub's prose: any operation may meet a bad token, a rate limit or an outage.
ANYWHERE = {401, 403, 429, 500, 502, 503, 504}


class Mismatch(Exception):
    pass


@cache
def description():
    path = INSTALLED / "github.json"
    assert path.exists(), "The description of GitHub's API is not installed. Run `make forges`."
    return json.loads(path.read_bytes())


def resolve(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = description()["components"][kind][name]
    return node


def json_schema(node, closed=True):
    """OpenAPI 3.0's dialect as JSON Schema, and stricter: a property that is not described is a mismatch."""
    schema = dict(resolve(node))
    joins = [key for key in ("allOf", "anyOf", "oneOf") if key in schema]
    for key in joins:
        schema[key] = [json_schema(part, key != "allOf" and "properties" not in schema) for part in schema[key]]
    if "items" in schema:
        schema["items"] = json_schema(schema["items"])
    if isinstance(schema.get("additionalProperties"), dict):
        schema["additionalProperties"] = json_schema(schema["additionalProperties"])
    if schema.get("properties"):
        # In places the description requires a property that it does not describe.
        described = {name: {"nullable": True} for name in schema.get("required", [])} | schema["properties"]
        schema["properties"] = {name: json_schema(part) for name, part in described.items()}
        schema.setdefault("additionalProperties", bool(joins) or not closed)
    return {"if_not_null": schema, "anyOf": [{"type": "null"}, schema]} if schema.get("nullable") else schema


def padded(value, schema):
    """`value` with a blank for each required property that it leaves out."""
    schema = schema.get("if_not_null", schema)
    if isinstance(value, list):
        return [padded(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    for part in schema.get("allOf", []):
        value = padded(value, part)
    if "oneOf" in schema:
        return padded(value, next((part for part in schema["oneOf"] if "properties" in part), {}))
    properties = schema.get("properties", {})
    blanks = {name: _blank(properties[name]) for name in schema.get("required", []) if name not in value}
    return blanks | {name: padded(part, properties.get(name, {})) for name, part in value.items()}


def _blank(schema):
    if "if_not_null" in schema:
        return None
    blanks = {"object": {}, "array": [], "string": "", "integer": 0, "number": 0, "boolean": False}
    return schema["enum"][0] if "enum" in schema else padded(blanks[schema["type"]], schema)


class Operation:
    def __init__(self, method, template, details):
        self.method, self.template, self.details, self.id = method.upper(), template, details, details["operationId"]
        self.parameters = {each["name"]: each for each in map(resolve, details.get("parameters", []))}
        self._replies = {}

    @cached_property
    def pattern(self):
        return re.compile(re.sub(r"\{[^}]+\}", "([^/]+)", self.template))

    def check_request(self, arguments, body):
        """Returns the path's and the query's arguments, with numbers as numbers."""
        typed = {}
        for name, value in arguments.items():
            if name not in self.parameters:
                raise Mismatch(f"{self.id} has no parameter {name}")
            schema = json_schema(self.parameters[name]["schema"])
            typed[name] = int(value) if schema.get("type") == "integer" and value.isdecimal() else value
            self._check(f"parameter {name}", typed[name], schema)
        if missing := [name for name, each in self.parameters.items() if each.get("required") and name not in typed]:
            raise Mismatch(f"{self.id} needs {missing}")
        wanted = self.details.get("requestBody", {})
        if body is not None or wanted.get("required"):
            self._check("request", body, _content(wanted))
        return typed

    def reply_schema(self, status):
        if status not in self._replies:
            if str(status) in self.details["responses"]:
                self._replies[status] = _content(resolve(self.details["responses"][str(status)]))
            elif status in ANYWHERE:
                self._replies[status] = json_schema({"$ref": "#/components/schemas/basic-error"})
            else:
                raise Mismatch(f"{self.id} never answers {status}")
        return self._replies[status]

    def check_reply(self, status, body):
        self._check(f"reply {status}", body, self.reply_schema(status))

    def _check(self, what, value, schema):
        if error := best_match(Draft4Validator(schema).iter_errors(value)):
            raise Mismatch(f"{self.id}, {what}, at {error.json_path}: {error.message[:300]}")


def _content(message):
    content = message.get("content", {}).get("application/json")
    return json_schema(content["schema"]) if content else {"type": "null"}


@cache
def _operations():
    """Those with the fewest variables first, so that /issues/comments is not taken for an issue."""
    paths = sorted(description()["paths"].items(), key=lambda item: item[0].count("{"))
    return [Operation(method, path, details) for path, methods in paths for method, details in methods.items()]


def find(method, path):
    """The operation, and the arguments in its path."""
    for operation in _operations():
        if operation.method == method and (found := operation.pattern.fullmatch(path)):
            return operation, dict(zip(re.findall(r"\{([^}]+)\}", operation.template), found.groups(), strict=True))
    raise Mismatch(f"There is no {method} {path}")
