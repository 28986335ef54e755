"""Refreshes Django's database connections around each job, as Django does around a request."""

import contextlib
import threading
import weakref
from typing import Any

JOB_THREAD_NAME = "job"

# Until a connection has been made there is nothing to refresh, and jobs need not pay for it.
any_opened = False
# Connections of the thread in which `sync_to_async` runs the queries of all async jobs.
_shared: weakref.WeakSet[Any] = weakref.WeakSet()
_shared_lock = threading.Lock()


def watch_connections() -> None:
    from django.db.backends.signals import connection_created

    connection_created.connect(_on_connection)


def _on_connection(connection: Any, **_: object) -> None:
    global any_opened
    any_opened = True
    thread = threading.current_thread()
    if thread.name != JOB_THREAD_NAME and thread is not threading.main_thread():
        with _shared_lock:
            _shared.add(connection)


def refresh() -> None:
    """Drop this thread's connections that are broken or past their age."""
    from django.db import connections

    for connection in connections.all(initialized_only=True):
        # The job's outcome stands whatever its connection does now.
        with contextlib.suppress(Exception):
            connection.close_if_unusable_or_obsolete()


async def refresh_shared(only_job: bool) -> None:
    """While other async jobs run, a sound connection stays: one may be reading a cursor."""
    with _shared_lock:
        open_now = [each for each in _shared if each.connection is not None]
    if any(only_job or each.errors_occurred for each in open_now):
        from asgiref.sync import sync_to_async

        await sync_to_async(refresh)()
