"""The shop's customers, who keep enqueueing jobs for as long as the demo runs."""

import asyncio
import contextlib
import functools
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import timedelta

from django.db import connections

from jobsite.demo import oada, past, sandbox, tasks
from jobsite.demo.flows import EXPORTS, FLOWS, Flow, busyness, order
from queues import StoreUnavailable, aenqueue_many, schedule, set_limits
from queues.actions.actors import PERMISSIONS, Actor
from queues.actions.jobs import act_on_jobs
from queues.actions.queues import pause_queue, resume_queue
from queues.core.query import JobQuery
from queues.store import get_store, listing
from queues.worker import narration

Happening = Callable[[], Awaitable[object]]


@contextlib.asynccontextmanager
async def open_shop() -> AsyncIterator[None]:
    narration.say("Making up the shop's last week.")
    await asyncio.to_thread(_prepare)
    # How often a minute each happens. The past has only the flows.
    happenings: list[tuple[float, Happening]] = [
        *((flow.per_minute, functools.partial(_enqueue, flow)) for flow in FLOWS),
        (0.5, _add_product),
        (12, oada.ask_for_label),
        (0.5, lambda: tasks.await_transfer.aenqueue(order_id=order())),
        (10, lambda: tasks.index_products.aenqueue(product_id=random.randrange(100, 999))),
    ]
    if sandbox.HAS_DJANGO_TASKS:
        from jobsite.demo.django_tasks import tell_of_restock

        happenings.append((2, lambda: tell_of_restock.aenqueue(random.randrange(100, 999))))
    # Each once at the start, so that there is something of every sort to look at.
    for _, happen in happenings:
        await happen()
    customers = [asyncio.create_task(_repeat(*each)) for each in happenings]
    customers += [asyncio.create_task(_repeat(8, oada.check_certificate)) for _ in range(2)]
    try:
        yield
    finally:
        for each in customers:
            each.cancel()


def _prepare() -> None:
    past.seed(get_store())
    set_limits("mail", rate=300, per=timedelta(minutes=1))
    set_limits("exports", concurrency=2)
    weekly = tasks.export_orders.prepare(**EXPORTS.make_arguments(False))
    schedule("Orders for the accountant", weekly, cron="0 7 * * MON", timezone="Europe/Berlin")
    _operate()


def _operate() -> None:
    """So that the audit trail has entries, and there are jobs to restore."""
    store, actor = get_store(), Actor("demo", "cli", frozenset(PERMISSIONS))
    waiting = JobQuery(states=("scheduled",), tasks=(tasks.ask_for_review.name,))
    ids = [job.id for job in store.run(listing.find_jobs(waiting, store.settings.masker)).jobs]
    pause_queue(actor, "exports", "The file server is being moved")
    act_on_jobs(actor, "cancel", ids[-3:])
    act_on_jobs(actor, "delete", ids[-8:-3])
    resume_queue(actor, "exports")
    connections.close_all()


async def _repeat(per_minute: float, happen: Happening) -> None:
    while True:
        per_second = per_minute * busyness(time.time_ns() // 1000) / 60
        await asyncio.sleep(random.expovariate(per_second))
        with contextlib.suppress(StoreUnavailable):
            await happen()


async def _enqueue(flow: Flow) -> None:
    task = flow.task.using(run_after=timedelta(seconds=flow.delay))
    await task.aenqueue(**flow.make_arguments(random.random() < flow.doomed))


async def _add_product() -> None:
    """Now and then a photo cannot be read, and the product waits until someone mends that job."""
    product = random.randrange(1000, 2000)
    paths = [
        f"products/{product}/{n}.{'jpg' if random.random() < 0.97 else 'heic'}" for n in (1, 2, 3)
    ]
    scale = tasks.make_thumbnails.using(run_after=timedelta(seconds=45))
    photos = await aenqueue_many(scale.prepare(path, [160, 480, 1200]) for path in paths)
    await tasks.publish_product.using(depends_on=photos).aenqueue(product_id=product)
