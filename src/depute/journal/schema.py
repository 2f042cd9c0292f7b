"""The journal's tables. Every change here needs a migration, and a new `FORMAT`."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, TypeDecorator

from depute.masking import mask

FORMAT = "2"

metadata = MetaData()


class _MaskedText(TypeDecorator[str]):
    """A text column that masks secrets on every write. Everything shown to a person is read from masked columns."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: object) -> str | None:
        return mask(value)


class _MaskedJson(TypeDecorator[Any]):
    """A JSON column that masks secrets on every write."""

    impl = JSON
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: object) -> Any:
        return mask(value)

    def coerce_compared_value(self, op: Any, value: Any) -> Any:
        """Treat a field's name in a query as the plain JSON type does, instead of encoding the name as JSON."""
        return self.impl_instance.coerce_compared_value(op, value)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


runs = Table(
    "runs",
    metadata,
    _key("id"),
    _required("title", _MaskedText),
    _required("state", Text),
    _required("reason", _MaskedText),
    _required("created", Double),
    _required("updated", Double),
    _required("cancelling", Boolean),
    Column("budget", Double),
    _required("summary", _MaskedJson),
)

# A pin is a named value, such as the settings, that is fixed when a run starts. Pins are large and rarely written, so
# they are kept out of the run's row, which every transaction updates.
# The column is not masked, because settings must read back unchanged. Whoever makes a pin masks its texts.
pins = Table("pins", metadata, _key("run"), _key("name"), _required("value", JSON))

steps = Table("steps", metadata, _key("run"), _key("key"), _required("name", Text), _required("value", _MaskedJson))

events = Table(
    "events",
    metadata,
    _key("run"),
    _key("seq", Integer),
    _required("time", Double),
    _required("type", Text),
    Column("thread", Text),
    _required("data", _MaskedJson),
    Index("events_by_thread", "run", "thread", "seq"),
)

gates = Table(
    "gates",
    metadata,
    _key("run"),
    _key("number", Integer),
    _required("key", Text),
    _required("state", Text),
    Column("decision", Integer),
    _required("question", _MaskedJson),
    Column("answer", _MaskedJson(none_as_null=True)),
    Index("gates_by_key", "run", "key", unique=True),
)

threads = Table(
    "threads",
    metadata,
    _key("run"),
    _key("number", Integer),
    _required("key", Text),
    _required("agent", Text),
    _required("version", Text),
    _required("model", Text),
    _required("label", _MaskedText),
    Column("parent", Text),
    _required("depth", Integer),
    Column("task", Text),
    _required("state", Text),
    _required("started", Double),
    Column("ended", Double),
    _required("requests", Integer),
    _required("input_tokens", BigInteger),
    _required("output_tokens", BigInteger),
    Column("cost_usd", Double),
    Column("estimated_requests", Integer, nullable=False, server_default="0"),
    Column("unpriced_requests", Integer, nullable=False, server_default="0"),
    Index("threads_by_key", "run", "key", unique=True),
)

# Tasks are derived from the events and written with them, so that `status` need not replay a run.
tasks = Table(
    "tasks", metadata, _key("run"), _key("id"), _required("position", Integer), _required("data", _MaskedJson)
)

# Every version of an agent that a run has pinned, and the model on which it last ran.
agents = Table(
    "agents",
    metadata,
    _key("name"),
    _key("version"),
    _required("definition", JSON),
    _required("model", Text),
    _required("used", Double),
)

leases = Table(
    "leases",
    metadata,
    _key("resource"),
    _required("token", Integer),
    _required("host", Text),
    _required("pid", Integer),
    _required("born", Double),
    _required("expires", Double),
)

# How many of a limit's slots the holder of a lease has taken.
claims = Table(
    "claims", metadata, _key("name"), _key("resource"), _required("token", Integer), _required("taken", Integer)
)
