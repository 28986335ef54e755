import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from queues import JobFailed, enqueue_many, get_job, jobs
from queues.store.lookout import Lookout
from tests.support.tasks import echo
from tests.support.waiting import eventually


@pytest.fixture
def server(own_server, monkeypatch):
    # So that only a published end can wake a waiter in time.
    monkeypatch.setattr(jobs, "_POLL", 600)
    return own_server()


def channels(server):
    return server.client.pubsub_channels("jobsite:events:" + "?" * 14)


def connections_made(server):
    return server.client.info("stats")["total_connections_received"]


def cancel_once_awaited(server, job):
    eventually(lambda: channels(server))
    get_job(job.id).cancel()


def test_waiting_again_and_again_opens_no_further_connections(server):
    before = connections_made(server)
    with ThreadPoolExecutor(1) as pool:
        for _ in range(20):
            job = echo.enqueue()
            pool.submit(cancel_once_awaited, server, job)
            with pytest.raises(JobFailed):
                job.wait(timeout=60)
            assert not channels(server)
    assert connections_made(server) - before <= 5


def test_many_coroutines_wait_on_one_subscription_and_outlast_its_loss(server):
    waited = enqueue_many(echo.prepare(number) for number in range(300))
    waited.append(get_job(waited[0].id))

    async def until(condition):
        await asyncio.to_thread(eventually, condition)

    async def main():
        waits = [asyncio.create_task(job.await_result(60)) for job in waited]
        await until(lambda: len(channels(server)) == 300)
        assert server.client.client_kill_filter(_type="pubsub") == 1
        await until(lambda: len(channels(server)) == 300)
        # One of two waiters for a job gives up, and the other must still be woken.
        waits.pop().cancel()
        for job in waited[:-1]:
            await job.acancel()
        async with asyncio.timeout(30):
            ends = await asyncio.gather(*waits, return_exceptions=True)
        assert {type(end) for end in ends} == {JobFailed}
        await until(lambda: not server.client.client_list(_type="pubsub"))

    asyncio.run(main())


def test_a_job_with_large_arguments_keeps_them_while_it_is_awaited(store):
    job = echo.enqueue("x" * 5000)
    with pytest.raises(TimeoutError):
        job.wait(timeout=0.01)
    assert job.args == ["x" * 5000]
    get_job(job.id).cancel()
    with pytest.raises(JobFailed):
        job.wait()
    assert job.args == ["x" * 5000]


def test_a_store_that_is_slow_to_answer_is_seldom_watched_for():
    class Silent(socket.socket):
        def fileno(self):
            watches.append(1)
            return super().fileno()

    lookout, watches = Lookout(), []
    with Silent(type=socket.SOCK_DGRAM) as silent:
        for _ in range(10_000):
            lookout.watch(silent)
    assert 10 <= len(watches) <= 20
