"""Conditions for a `depute` process to start under, given to `Project.depute` as `before`."""

import resource
from functools import partial

from depute.journal import sqlite


def file_size_limit(size):
    """No file can grow past `size`, which is how a full disk looks to the process, and needs no privilege."""
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))


def short_lock_wait():
    sqlite.LOCK_SECONDS = 0.1
