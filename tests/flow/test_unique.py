from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import transaction

from queues import enqueue_many, task
from tests.support.holding import Holder, change, counts
from tests.support.tasks import aecho, echo

once = echo.using(unique="user-42")


def test_a_duplicate_gives_the_job_that_is_there_until_that_has_ended(store):
    first, holder = once.enqueue("first"), Holder(store)
    holder.claim()
    second = once.enqueue("second")
    assert (second.id, second.is_duplicate, second.args, second.state) == (
        first.id,
        True,
        ["first"],
        "running",
    )
    holder.succeed(first.key)
    assert not once.enqueue().is_duplicate


def test_racing_producers_and_one_batch_add_one_job(store):
    with ThreadPoolExecutor(8) as pool:
        batches = list(
            pool.map(lambda _: enqueue_many(once.prepare(n) for n in range(20)), range(16))
        )
    assert len({job.id for batch in batches for job in batch}) == 1
    assert counts(store) == {"queued": 1}


def test_a_key_belongs_to_its_task_and_queue(store):
    jobs = [
        each.enqueue()
        for each in (once, once.using(queue_name="other"), aecho.using(unique="user-42"))
    ]
    assert not any(job.is_duplicate for job in jobs)


@task(unique=True)
def refresh(user, options=None): ...


def test_unique_arguments_are_the_same_however_they_are_given(store):
    first = refresh.enqueue(1, {"a": 1, "b": 2})
    assert refresh.enqueue(options={"b": 2, "a": 1}, user=1).id == first.id
    assert refresh.enqueue(2, {"a": 1, "b": 2}).id != first.id


@pytest.mark.parametrize(("end", "revive"), [("cancel", "retry"), ("delete", "restore")])
def test_a_job_cannot_come_back_while_another_has_its_key(store, end, revive):
    first = once.enqueue()
    change(store, end, first)
    second = once.enqueue()
    assert change(store, revive, first).unchanged == {first.id: "duplicate"}
    change(store, "purge", second)
    assert change(store, revive, first).changed == [first.id]
    assert once.enqueue().id == first.id


@pytest.mark.django_db(transaction=True)
def test_a_duplicate_in_a_transaction_is_found_out_on_commit(store):
    first = once.enqueue()
    with transaction.atomic():
        second = once.enqueue()
    assert (second.id, second.is_duplicate) == (first.id, True)
