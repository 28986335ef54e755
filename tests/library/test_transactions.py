import contextlib

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction

from queues import InvalidArguments, NotCommitted, StoreUnavailable, aenqueue_many, enqueue_many
from tests.support.holding import counts
from tests.support.tasks import echo

pytestmark = pytest.mark.django_db(transaction=True, databases=["default", "other"])


@pytest.fixture(
    params=[
        lambda: echo.enqueue(1),
        lambda: enqueue_many([echo.prepare(1)])[0],
        lambda: async_to_sync(echo.aenqueue)(1),
        lambda: async_to_sync(aenqueue_many)([echo.prepare(1)])[0],
    ],
    ids=["enqueue", "enqueue_many", "aenqueue", "aenqueue_many"],
)
def enqueue(request, store):
    return request.param


@contextlib.contextmanager
def rolled_back(using="default"):
    with transaction.atomic(using):
        yield
        transaction.set_rollback(True, using)


@pytest.mark.parametrize("database", ["default", "other"])
def test_a_job_is_stored_on_commit_and_not_on_rollback(store, enqueue, database):
    with rolled_back(database):
        dropped = enqueue()
    with transaction.atomic(database):
        job = enqueue()
        with pytest.raises(NotCommitted):
            job.wait()
        assert counts(store) == {}
    assert counts(store) == {"queued": 1}
    assert job.refresh().state == "queued"
    with pytest.raises(NotCommitted, match="rolled back"):
        dropped.wait()


def test_every_open_transaction_has_to_commit(store):
    with rolled_back("other"), transaction.atomic():
        echo.enqueue()
    with transaction.atomic(), rolled_back():
        echo.enqueue()
    assert counts(store) == {}
    with transaction.atomic("other"), transaction.atomic():
        echo.enqueue()
    assert counts(store) == {"queued": 1}


def test_arguments_are_encoded_at_the_call(store):
    value = [1]
    with transaction.atomic():
        job = echo.enqueue(value)
        value.append(2)
        with pytest.raises(InvalidArguments):
            echo.enqueue(object())
    assert job.refresh().args == [[1]]


def test_a_job_can_opt_out(store):
    with rolled_back():
        echo.using(on_commit=False).enqueue()
    assert counts(store) == {"queued": 1}


def test_a_store_that_is_down_at_commit_is_loud_and_names_every_job(own_server, caplog):
    server, jobs = own_server(), []

    @transaction.atomic
    def work():
        jobs.extend([echo.enqueue(), echo.enqueue()])
        server.kill()

    with pytest.raises(
        StoreUnavailable, match="committed, but 2 of its jobs were not stored"
    ) as down:
        work()
    assert down.value.unconfirmed == [job.id for job in jobs]
    assert all(job.id in caplog.text for job in jobs)
