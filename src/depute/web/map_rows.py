"""The rows of a map, each with its input and its latest result."""

from dataclasses import dataclass

from depute.errors import UsageError
from depute.jobs.spec import MapJob
from depute.jobs.start import spec_of
from depute.journal.events import RowEnded
from depute.steering.run_ref import RunRef
from depute.web.rendering import as_text


@dataclass(frozen=True)
class ShownRow:
    """One row of a map."""

    number: int
    fields: dict[str, str]
    state: str = "pending"
    result: str = ""
    thread: str = ""


def of(target: RunRef) -> list[ShownRow]:
    job = spec_of(target.journal, target.id).job if target.kind == "job" else None
    if not isinstance(job, MapJob):
        raise UsageError(f"{target.id} is not a map, so it has no rows.")
    ended = {each.data["row"]: each.data for each in target.journal.events(target.id, only=[RowEnded.type])}
    rows = []
    for number, row in enumerate(job.rows, 1):
        fields = {name: as_text(value) for name, value in row.fields.items()}
        end = ended.get(number)
        rows.append(ShownRow(number, fields, *([end["state"], end["result"], end["of_thread"]] if end else [])))
    return rows
