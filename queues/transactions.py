"""Holding jobs back until Django's open transactions have committed."""

import contextlib
import logging
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from queues import conf
from queues.core.errors import JobsiteError, StoreError
from queues.core.options import PreparedJob
from queues.jobs import Job, adopt_stand_ins
from queues.store import get_store
from queues.store.enqueueing import enqueue

logger = logging.getLogger("queues")


class _OfThread(threading.local):
    def __init__(self) -> None:
        # Django drops the callbacks of a rollback, and with them the last reference to these.
        self.held: weakref.WeakSet[_Held] = weakref.WeakSet()


_of_thread = _OfThread()
_within_tests = False


class _Held:
    def __init__(self, jobs: list[Job], prepared: list[PreparedJob], commits: int) -> None:
        self.jobs = jobs
        self._prepared = prepared
        self._commits_left = commits

    def on_commit(self) -> None:
        self._commits_left -= 1
        if self._commits_left:
            return
        try:
            stand_ins = get_store().run(enqueue(self._prepared, [job.key for job in self.jobs]))
        except JobsiteError as error:
            # Raising makes Django skip the later callbacks, so their jobs are lost as well.
            later = [job for held in _of_thread.held if held is not self for job in held.jobs]
            lost = self.jobs + later
            if isinstance(error, StoreError):
                unconfirmed = set(error.unconfirmed)
                lost = [job for job in self.jobs if job.id in unconfirmed] + later
                error.unconfirmed = [job.id for job in lost]
            named = ", ".join(f"{job.task} ({job.id})" for job in lost[:100])
            note = (
                f"The transaction committed, but {len(lost)} of its jobs were not stored: {named}"
            )
            logger.error("%s. %s", note, error)
            error.args = (f"{note}. {error}",)
            raise
        finally:
            _of_thread.held.discard(self)
        for job in self.jobs:
            job.awaits_commit = False
        get_store().run(adopt_stand_ins(self.jobs, stand_ins))


def open_transactions() -> list[Any]:
    """This thread's database connections that are inside `atomic()`."""
    db = sys.modules.get("django.db")
    if db is None or not conf.django_is_configured():
        return []
    connections = db.connections.all(initialized_only=True)
    return [each for each in connections if each.in_atomic_block and not _is_only_a_tests(each)]


def _is_only_a_tests(connection: Any) -> bool:
    return _within_tests and all(block._from_testcase for block in connection.atomic_blocks)


@contextlib.contextmanager
def committing_within_tests() -> Iterator[None]:
    """A TestCase's own transaction never commits. Meanwhile, it holds no job back."""
    from unittest import mock

    from django.db import transaction

    leave = transaction.Atomic.__exit__

    def leave_and_commit(block: Any, *raised: Any) -> None:
        leave(block, *raised)
        connection = transaction.get_connection(block.using)
        if not (connection.in_atomic_block and _is_only_a_tests(connection)):
            return
        callbacks = connection.run_on_commit
        ours = [each for each in callbacks if isinstance(getattr(each[1], "__self__", None), _Held)]
        callbacks[:] = [each for each in callbacks if each not in ours]
        if not connection.needs_rollback:
            for _, on_commit, *_ in ours:
                on_commit()

    with (
        mock.patch.object(transaction.Atomic, "__exit__", leave_and_commit),
        mock.patch(f"{__name__}._within_tests", True),
    ):
        yield


def has_sync_caller() -> bool:
    """Whether this coroutine runs under `async_to_sync`, whose caller may be in a transaction."""
    if "django.db" not in sys.modules:
        return False
    executors = sys.modules["asgiref.sync"].AsyncToSync.executors
    return getattr(executors, "current", None) is not None


def hold_until_commit(
    databases: list[Any], jobs: list[Job], prepared: list[PreparedJob]
) -> tuple[list[Job], list[PreparedJob]]:
    """Returns the jobs that opted out: those are to be stored now."""
    waits = [each.template.on_commit for each in prepared]
    if any(waits):
        held = _Held(_where(jobs, waits, True), _where(prepared, waits, True), len(databases))
        for job in held.jobs:
            job.awaits_commit = True
        _of_thread.held.add(held)
        for database in databases:
            database.on_commit(held.on_commit)
    return _where(jobs, waits, False), _where(prepared, waits, False)


def _where(items: list[Any], flags: list[bool], wanted: bool) -> list[Any]:
    return [item for item, flag in zip(items, flags, strict=True) if bool(flag) is wanted]
