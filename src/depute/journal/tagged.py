"""Stores a value that may be one of several dataclasses, with a tag that says which."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import GetCoreSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, core_schema

from depute.journal.records import Json

TAG = "tag"

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Tagged:
    """Annotates a stored union, as in `Annotated[Snapshot | Objection, Tagged(change=Snapshot, objection=Objection)]`.

    The tags are a stored format, and the names of the classes are not.
    """

    def __init__(self, **members: type) -> None:
        self._members = members

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        writer = core_schema.plain_serializer_function_ser_schema(self._write)
        return core_schema.no_info_plain_validator_function(self._read, serialization=writer)

    def _write(self, value: object) -> Json:
        (tag,) = (tag for tag, member in self._members.items() if type(value) is member)
        return {TAG: tag, **_adapter(type(value)).dump_python(value, mode="json", by_alias=True)}

    def _read(self, stored: Json) -> object:
        member = self._members[stored[TAG]] if TAG in stored else self._member_with_fields(set(stored))
        return _adapter(member).validate_python({name: value for name, value in stored.items() if name != TAG})

    def _member_with_fields(self, names: set[str]) -> type:
        """Identify an untagged value's class by its field names. Journals of format 1 may hold such values."""
        fitting = [member for member in self._members.values() if names <= {field.name for field in fields(member)}]
        if len(fitting) != 1:
            raise ValueError(f"the fields {sorted(names)} do not tell which of {list(self._members)} was stored")
        return fitting[0]
