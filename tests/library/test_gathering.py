import asyncio
import sys

import pytest

from queues import StoreUnavailable, get_job
from queues.store import get_store
from tests.support.holding import Holder, counts
from tests.support.tasks import echo


def together(*calls):
    async def main():
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(main())


def test_coroutines_share_calls_and_each_gets_its_own_job(own_server):
    server = own_server()
    for queue in "ab":
        echo.using(queue_name=queue).enqueue().cancel()
    server.client.config_resetstat()
    jobs = together(*(echo.using(queue_name="ab"[n % 2]).aenqueue(n) for n in range(1200)))
    assert server.client.info("commandstats")["cmdstat_evalsha"]["calls"] < 10
    assert [get_job(job.id).args for job in jobs] == [[n] for n in range(1200)]
    assert len(Holder(get_store(), queue="a").claim()) == 500


def test_of_coroutines_with_one_unique_key_all_get_the_same_job(store):
    jobs = together(*(echo.using(unique="one").aenqueue(n) for n in range(20)))
    assert len({job.id for job in jobs}) == 1
    assert sum(job.is_duplicate for job in jobs) == 19


def test_a_caller_that_is_cancelled_takes_no_other_with_it(store):
    async def main():
        calls = [asyncio.create_task(echo.aenqueue(n)) for n in range(10)]
        await asyncio.sleep(0)
        calls.pop(1).cancel()
        return await asyncio.gather(*calls)

    assert len(asyncio.run(main())) == 9
    assert counts(store) == {"queued": 9}


@pytest.mark.skipif(sys.version_info < (3, 12), reason="eager tasks came with Python 3.12")
def test_a_loop_with_eager_tasks_enqueues_and_waits_too(store, start_worker):
    async def main():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        async with asyncio.timeout(30):
            jobs = await asyncio.gather(*map(echo.aenqueue, range(10)))
            return await asyncio.gather(*(job.await_result() for job in jobs))

    start_worker()
    assert asyncio.run(main()) == list(range(10))


def test_when_the_store_is_down_each_caller_hears_of_its_own_job(own_server):
    own_server().kill()
    errors = together(*(echo.aenqueue(n) for n in range(5)))
    assert {type(error) for error in errors} == {StoreUnavailable}
    assert len({job_id for error in errors for job_id in error.unconfirmed}) == 5
    assert all("Cannot reach the store" in str(error) for error in errors)
