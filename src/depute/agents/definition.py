"""An agent: a prompt, with the tools and model that it works with."""

from pydantic import BaseModel, ConfigDict


class Agent(BaseModel):
    """As pinned in the journal, so fields may be added but never renamed."""

    model_config = ConfigDict(frozen=True)

    name: str
    version: str
    """A hash of the file's text."""
    description: str = ""
    prompt: str
    tools: tuple[str, ...] = ()
    engine: str | None = None
    model: str | None = None
