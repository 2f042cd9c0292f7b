"""The files that a thread has written itself, as the journal shows. What its commands have built is not among them."""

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
    """What these threads and their children gave to a file tool, or redirected output into if `asked` names it."""
    family, named = set(threads), set(map(os.path.normpath, _WORD.findall(asked)))
    for record in journal.threads(run):
        if record.parent in family:
            family.add(record.id)
    replies = (events.decode(each) for name in family for each in journal.events(run, thread=name, only=["reply"]))
    calls = (call for reply in replies if isinstance(reply, Reply) for call in reply.calls)
    return sorted({path for call in calls for path in _paths(call, named)})


def told(journal: Journal, run: str, thread: str) -> str:
    return "\n".join(each.data["text"] for each in journal.events(run, thread=thread, only=["message"]))


def _paths(call: Call, named: set[str]) -> Iterator[str]:
    if isinstance(call.arguments, str):
        return
    if _FILE_TOOL.fullmatch(call.name):
        changes = call.arguments.get("changes")
        for each in filter(
            lambda each: isinstance(each, dict), changes if isinstance(changes, list) else [call.arguments]
        ):
            yield from (each[name] for name in _PATH_ARGUMENTS if isinstance(each.get(name), str))
    else:
        targets = _REDIRECTED.findall(str(call.arguments.get("command", "")))
        yield from named.intersection(map(os.path.normpath, targets))
