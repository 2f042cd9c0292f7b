"""Finding, in the journal, the files that a thread wrote on purpose. Files that its commands built don't count."""

import os
import re
from collections.abc import Collection, Iterator

from depute.journal import events
from depute.journal.events import Call, Reply
from depute.journal.store import Journal

# Each engine has its own names for its file tools, and for their arguments.
_FILE_TOOL = re.compile(r"(?i)(multi|notebook)?edit(_file)?|write(_file)?|replace|(apply_)?patch")
_PATH_ARGUMENTS = ("file_path", "filePath", "notebook_path", "path")

_REDIRECTED = re.compile(r"""(?:>|\btee\s(?:\s*-a\s)?)\s*["']?([^\s;&|"'<>()]+)""")
_WORD = re.compile(r"[\w@+./-]*\w")


def by_threads(journal: Journal, run: str, threads: Collection[str], asked: str) -> list[str]:
    """The paths that these threads and their descendants wrote with a file tool.

    The target of a shell redirection counts too, but only if the text `asked` names that file.
    """
    family, named = set(threads), set(map(os.path.normpath, _WORD.findall(asked)))
    for record in journal.threads(run):
        if record.parent in family:
            family.add(record.id)
    replies = (events.decode(each) for name in family for each in journal.events(run, thread=name, only=["reply"]))
    calls = (call for reply in replies if isinstance(reply, Reply) for call in reply.calls)
    return sorted({path for call in calls for path in _paths(call, named)})


def told(journal: Journal, run: str, thread: str) -> str:
    """The text of every message that the thread has been sent."""
    return "\n".join(each.data["text"] for each in journal.events(run, thread=thread, only=["message"]))


def _paths(call: Call, named: set[str]) -> Iterator[str]:
    if isinstance(call.arguments, str):
        return
    if _FILE_TOOL.fullmatch(call.name):
        changes = call.arguments.get("changes")
        for each in changes if isinstance(changes, list) else [call.arguments]:
            if isinstance(each, dict):
                yield from (each[name] for name in _PATH_ARGUMENTS if isinstance(each.get(name), str))
    else:
        targets = _REDIRECTED.findall(str(call.arguments.get("command", "")))
        yield from named.intersection(map(os.path.normpath, targets))
