"""A reviewer's comment on a work's pull request, as it is stored."""

from dataclasses import dataclass

from depute.pipeline.state.role_results import CommentAction


@dataclass(frozen=True)
class ReadComment:
    """A comment that depute has read, with what is to be done about it."""

    key: str
    author: str
    url: str
    body: str
    action: CommentAction
    words: str = ""
    """The answer, the change that is wanted, or the reason to do nothing."""
    path: str = ""
    line: int = 0
    hunk: str = ""
    is_bots: bool = False
    needs_reply: bool = True

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path
