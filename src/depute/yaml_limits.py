"""The limits on YAML that people and repositories supply, checked before anything is built from it."""

import yaml

from depute.errors import UsageError

DEEPEST = 32
MOST_NODES = 100_000
"""The most values in a document, once its aliases are written out."""


def check(source: str) -> None:
    """Raise `UsageError` if the text is past a limit, and `yaml.YAMLError` if it is not YAML."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    nodes = 0
    for event in yaml.parse(source, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = nodes - before
        elif isinstance(event, yaml.AliasEvent):
            nodes += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
            nodes += sizes[event.anchor]
        if len(opened) > DEEPEST:
            raise UsageError(f"it nests lists and tables more than {DEEPEST} deep")
        if nodes > MOST_NODES:
            raise UsageError(f"it has more than {MOST_NODES:,} values, counting what its aliases repeat")
