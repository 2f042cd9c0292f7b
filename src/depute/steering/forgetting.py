"""Deletes what depute has recorded of a run. Git's refs, and a map's file of results, are the user's and stay."""

from sqlalchemy import delete

from depute.errors import UsageError
from depute.journal import lease, schema
from depute.journal.changes import changing
from depute.journal.records import ENDED
from depute.pipeline.documents.files import DocumentFiles
from depute.pipeline.documents.writer import write_work_list
from depute.steering.run_ref import RunRef, documents_of
from depute.workspace.untracked import delete_folder


def require_ended(target: RunRef) -> None:
    if (state := target.journal.run(target.id).state) not in ENDED:
        raise UsageError(f"{target.id} is {state}, and has not ended. `depute cancel {target.id}` ends it.")
    for other in target.journal.runs():
        if other.id != target.id and target.id in other.family:
            raise UsageError(f"{target.id} is part of {other.id}. Forget that first.")


def forget(target: RunRef) -> None:
    documents = documents_of(target.journal.run(target.id), target.location)
    with changing(target.journal, target.id) as change:
        lease.require_idle(change.connection, target.id)
        require_ended(target)
        for table in schema.metadata.tables.values():
            if "run" in table.c:
                change.connection.execute(delete(table).where(table.c.run == target.id))
        change.connection.execute(delete(schema.runs).where(schema.runs.c.id == target.id))
    target.journal.database.erase_deleted()
    (target.location.journal_folder / "logs" / f"{target.id}.log").unlink(missing_ok=True)
    if documents:
        delete_folder(documents)
        write_work_list(target.journal, DocumentFiles(documents.parents[2]))
