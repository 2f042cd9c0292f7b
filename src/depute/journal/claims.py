"""Concurrency limits that hold across processes.

A claim on slots counts only while its holder's lease is live, so a process that dies frees its slots.
"""

import time

from sqlalchemy import delete, insert, select

from depute.journal import lease
from depute.journal.database import advisory_lock
from depute.journal.schema import claims, leases
from depute.journal.store import AnyRow, Journal

_WITH_CURRENT_LEASE = (leases.c.resource == claims.c.resource) & (leases.c.token == claims.c.token)


def claim(journal: Journal, name: str, holder: lease.Lease, taken: int, limit: int | None = None) -> bool:
    """Record that `holder` has `taken` slots of the limit `name`.

    Return False, with nothing changed, if the total would exceed `limit`.
    """
    with journal.database.transaction() as connection:
        advisory_lock(connection, name)
        if limit is not None:
            query = (
                select(claims.c.taken, leases)
                .join_from(claims, leases, _WITH_CURRENT_LEASE)
                .where(claims.c.name == name)
            )
            others = connection.execute(query.where(claims.c.resource != holder.resource)).all()
            # Checking which holders are alive is slow, so do it only if the limit seems to be exceeded.
            seems_full = taken + sum(row.taken for row in others) > limit
            if seems_full and taken + sum(row.taken for row in others if _is_active(row)) > limit:
                return False
        holder.renew(connection)
        mine = {"name": name, "resource": holder.resource}
        connection.execute(delete(claims).filter_by(**mine))
        if taken:
            connection.execute(insert(claims), {**mine, "token": holder.token, "taken": taken})
    return True


def _is_active(holder: AnyRow) -> bool:
    """Whether a holder's slots count toward the limit.

    A frozen holder's slots don't, even on this host, because the process that is to take over from it may need a slot
    first.
    """
    return holder.expires > time.time() and lease.is_live(holder)
