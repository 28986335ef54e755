"""Lost replies, cut and silent links, restarts and a forgetful script cache."""

import itertools
import random
import threading

import pytest

from queues import enqueue_many
from queues.store import get_store
from tests.support import tasks
from tests.support.holding import counts
from tests.support.proxy import FaultyProxy
from tests.support.servers import RedisServer
from tests.support.tasks import noted
from tests.support.waiting import eventually
from tests.worker.test_crashes import outcomes_of


def once(marker):
    lost = []

    def decide(request):
        if marker in request and not lost:
            lost.append(request)
            return True
        return False

    return decide, lost


def test_a_lost_reply_to_an_enqueue_stores_one_job(store, proxy):
    tasks.echo.enqueue()
    proxy.lose_reply_to, lost = once(b"second")
    job = tasks.echo.using(unique=True).enqueue("second")
    assert lost
    assert (job.is_duplicate, counts(store)) == (False, {"queued": 2})


def test_a_lost_reply_to_a_claim_strands_nothing_and_counts_one_attempt(store, proxy, start_worker):
    start_worker()
    tasks.echo.enqueue().wait(10)
    claims = []

    def lose_the_claim_that_gets_the_job(request):
        if b"thread_room" in request and not claims and counts(store).get("queued"):
            claims.append(request)
            return True
        return False

    proxy.lose_reply_to = lose_the_claim_that_gets_the_job
    job = tasks.echo.enqueue(1)
    assert (job.wait(5), job.attempts, len(claims)) == (1, 1, 1)


@pytest.mark.parametrize(("times", "verdict"), [(0, b"\xa7success"), (1, b"\xa5retry")])
def test_a_lost_reply_to_an_outcome_counts_it_once(store, proxy, start_worker, times, verdict):
    worker = start_worker()
    tasks.echo.enqueue().wait(10)
    decide, lost = once(verdict)
    proxy.lose_reply_to = lambda request: b"thread_room" in request and decide(request)
    job = tasks.fail.using(retries=1, backoff=0).enqueue(times=times)
    job.wait(10)
    assert worker.stop() == 0
    assert lost
    assert outcomes_of(store, job) == ["failure"] * times + ["success"]
    assert "refused" not in worker.output


def test_when_a_fifth_of_all_calls_fail_each_job_still_runs_once(
    store, proxy, start_worker, folder
):
    enqueue_many(tasks.record.prepare(folder, n, 0.001) for n in range(600))
    start_worker("--processes", "2")
    chance, failed = random.Random(4), itertools.count()
    proxy.lose_reply_to = proxy.refuse = lambda _: chance.random() < 0.1 and next(failed) >= 0
    eventually(lambda: counts(store) == {"success": 600}, timeout=90)
    assert next(failed) > 5
    assert sorted(map(int, noted(folder))) == list(range(600))


def test_work_resumes_after_the_link_was_silently_dead(store, proxy, configure, start_worker):
    configure(store_timeout=0.3)
    worker = start_worker()
    tasks.echo.enqueue().wait(10)
    proxy.silent = True
    worker.expect("Cannot reach the store")
    proxy.silent = False
    assert tasks.echo.enqueue(1).wait(20) == 1


def test_work_resumes_after_three_quick_restarts(own_server, start_worker, folder):
    server = own_server(appendonly="yes", appendfsync="always")
    enqueue_many(tasks.record.prepare(folder, n, 0.005) for n in range(2000))
    start_worker()
    for goal in (100, 400, 700):
        eventually(lambda: len(noted(folder)) > goal)  # noqa: B023
        server.kill()
        server.start()
    eventually(lambda: counts(get_store()) == {"success": 2000})
    assert sorted(map(int, noted(folder))) == list(range(2000))


def test_work_moves_on_when_the_primary_is_demoted(
    own_server, configure, start_worker, tmp_path, request
):
    old = own_server(repl_diskless_sync_delay=0)
    new = RedisServer(tmp_path, repl_diskless_sync_delay=0)
    proxy = FaultyProxy(old.port)
    request.addfinalizer(new.close)
    request.addfinalizer(proxy.close)
    new.client.replicaof("127.0.0.1", old.port)
    eventually(lambda: new.client.info()["master_link_status"] == "up")
    configure(redis_url=proxy.url)
    start_worker()
    tasks.echo.enqueue().wait(10)

    new.client.replicaof("NO", "ONE")
    old.client.replicaof("127.0.0.1", new.port)
    proxy.target_port = new.port
    assert tasks.echo.enqueue(1).wait(20) == 1


def test_scripts_reload_unseen_however_often_they_are_flushed(store, redis_server, start_worker):
    done = threading.Event()

    def flush():
        while not done.wait(0.01):
            redis_server.client.script_flush()

    flusher = threading.Thread(target=flush)
    flusher.start()
    try:
        start_worker()
        for _ in range(300):
            tasks.echo.enqueue()
        enqueue_many(tasks.echo.prepare() for _ in range(20_000))
        eventually(lambda: counts(store) == {"success": 20_300})
    finally:
        done.set()
        flusher.join()
