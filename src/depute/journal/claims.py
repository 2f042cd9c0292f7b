"""Limits that hold across processes. A claim counts while its lease stands, so a holder that dies frees its slots."""

import time

from sqlalchemy import delete, insert, select

from depute.journal import lease
from depute.journal.database import take_turn
from depute.journal.schema import claims, leases
from depute.journal.store import AnyRow, Journal

_CURRENT = (leases.c.resource == claims.c.resource) & (leases.c.token == claims.c.token)


def claim(journal: Journal, name: str, holder: lease.Lease, taken: int, limit: int | None = None) -> bool:
    """Say that `holder` now has this many slots. False, with nothing changed, if that would pass the limit."""
    with journal.database.transaction() as connection:
        take_turn(connection, name)
        if limit is not None:
            query = select(claims.c.taken, leases).join_from(claims, leases, _CURRENT).where(claims.c.name == name)
            others = connection.execute(query.where(claims.c.resource != holder.resource)).all()
            is_crowded = taken + sum(row.taken for row in others) > limit  # Only then is it worth asking who lives.
            if is_crowded and taken + sum(row.taken for row in others if _counts(row)) > limit:
                return False
        holder.renew(connection)
        mine = {"name": name, "resource": holder.resource}
        connection.execute(delete(claims).filter_by(**mine))
        if taken:
            connection.execute(insert(claims), {**mine, "token": holder.token, "taken": taken})
    return True


def _counts(holder: AnyRow) -> bool:
    """Not one that is frozen, even on this host: whoever is to take over from it may need its slot first."""
    return holder.expires > time.time() and lease.stands(holder)
