"""Cluster, Sentinel, replicas, TLS and ACL users."""

import asyncio
import contextlib
import re
import threading
import time

import pytest

from queues import ConfigurationError, StoreUnavailable, enqueue_many, schedule
from queues.core.reporting.rules import Report
from queues.core.search import parse_search
from queues.store import get_store, health, ledgers
from tests.support import tasks
from tests.support.holding import counts, find_all
from tests.support.programs import ROOT
from tests.support.servers import RedisServer
from tests.support.tasks import noted
from tests.support.topologies import (
    REPLICATION,
    Cluster,
    Sentinels,
    is_in_sync,
    self_signed_certificate,
)
from tests.support.waiting import eventually, free_port

QUEUES = ("a", "b", "c")  # one on each primary


@contextlib.contextmanager
def steady_load(folder):
    """Enqueues before, during and after the block, and then expects each accepted job to run."""
    accepted, done = [], threading.Event()

    def produce():
        for first in range(0, 100_000, 10):
            numbers = range(first, first + 10)
            with contextlib.suppress(StoreUnavailable):
                enqueue_many(
                    tasks.record.using(queue_name=QUEUES[n % 3]).prepare(folder, n) for n in numbers
                )
                accepted.extend(numbers)
            if done.wait(0.005):
                return

    def accept_more():
        goal = len(accepted) + 300
        eventually(lambda: len(accepted) > goal, timeout=60)

    producer = threading.Thread(target=produce)
    producer.start()
    try:
        accept_more()
        yield
        accept_more()
    finally:
        done.set()
        producer.join()
    eventually(lambda: set(accepted) <= set(map(int, noted(folder))), timeout=60)
    eventually(
        lambda: all(counts(get_store(), queue).keys() == {"success"} for queue in QUEUES),
        timeout=60,
    )


def test_queues_spread_over_a_cluster_and_everything_works_across_them(
    start_topology, start_worker
):
    cluster = start_topology(Cluster)
    assert len(set(map(cluster.owner_of, QUEUES))) == 3
    start_worker()
    job = None
    for queue in QUEUES:
        job = tasks.talk.using(queue_name=queue, depends_on=job, unique="one").enqueue()
    job.wait(10)
    assert asyncio.run(job.aupdates())[0].status == "started"
    schedule("often", tasks.echo.using(queue_name="b").prepare("needle"), every=1)
    eventually(lambda: find_all(get_store(), parse_search("state:success needle")))

    for server in cluster.servers:
        server.client.script_flush()
    assert [
        job.wait(10)
        for job in enqueue_many(tasks.echo.using(queue_name=q).prepare(q) for q in QUEUES)
    ] == list(QUEUES)

    cluster.servers[2].client.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(ConfigurationError, match="allkeys-lru"):
        get_store().run(health.read_health()).check()


def test_a_slot_migration_under_load_repeats_and_loses_nothing(
    start_topology, start_worker, folder
):
    cluster = start_topology(Cluster)
    start_worker("--processes", "2")
    with steady_load(folder):
        for tag in ("a", ".", "b"):
            cluster.migrate(tag, between_keys=lambda: time.sleep(0.05))
    assert len(noted(folder)) == len(set(noted(folder)))


def test_a_cluster_failover_under_load_loses_no_confirmed_job(
    start_topology, configure, start_worker, folder
):
    cluster = start_topology(Cluster, replicas=True)
    configure(wait_for_replicas=1, store_timeout=1)
    start_worker()
    with steady_load(folder):
        # The very node that the URL names.
        dead = cluster.servers[0]
        dead.kill()
        eventually(lambda: cluster.servers[3].client.info()["role"] == "master")
        dead.start()


def test_a_url_can_name_several_nodes_in_case_one_is_down(start_topology, configure):
    cluster = start_topology(Cluster)
    configure(redis_url=f"redis://127.0.0.1:{free_port()},127.0.0.1:{cluster.servers[1].port}")
    assert [tasks.echo.using(queue_name=q).enqueue().refresh().state for q in QUEUES] == [
        "queued"
    ] * 3


def test_a_sentinel_failover_under_load_loses_no_confirmed_job(
    start_topology, configure, start_worker, folder
):
    sentinels = start_topology(Sentinels)
    configure(wait_for_replicas=1, store_timeout=1)
    start_worker()
    with steady_load(folder):
        sentinels.primary.kill()
        eventually(lambda: sentinels.replica.client.info()["role"] == "master", timeout=60)
        sentinels.programs[0].process.kill()
        sentinels.primary.start()
        sentinels.primary.client.replicaof("127.0.0.1", sentinels.replica.port)


def test_an_enqueue_that_too_few_replicas_confirm_says_so(own_server, configure, tmp_path):
    primary = own_server(**REPLICATION)
    configure(wait_for_replicas=1, store_timeout=0.4)
    with pytest.raises(StoreUnavailable, match="only 0 of 1 replicas") as unconfirmed:
        tasks.echo.enqueue()
    assert len(unconfirmed.value.unconfirmed) == 1
    with contextlib.closing(RedisServer(tmp_path, **REPLICATION)) as replica:
        replica.client.replicaof("127.0.0.1", primary.port)
        eventually(lambda: is_in_sync(replica))
        configure(store_timeout=5)
        job = tasks.echo.enqueue()
        assert replica.client.hexists("jobsite:{default}:records", job.key)


def documented_acl_rules():
    return re.search(
        r"ACL SETUSER jobsite on >PASSWORD (.*)", (ROOT / "docs/deploying.md").read_text()
    )[1].split()


def test_a_managed_cluster_with_the_documented_acl_user(start_topology, configure, start_worker):
    cluster = start_topology(Cluster)
    for server in cluster.servers:
        rules = (*documented_acl_rules(), "-config", "-wait")
        server.client.execute_command("ACL", "SETUSER", "jobsite", "on", ">p@ss/word", *rules)
    configure(redis_url=cluster.url.replace("://", "://jobsite:p%40ss%2Fword@"))
    worker = start_worker()
    report = Report.checked("all", {"Id": "/id"}, "* * * * * *")
    get_store().run(ledgers.declare(get_store(), [report]))
    first = tasks.talk.using(queue_name="a").enqueue()
    assert tasks.echo.using(queue_name="b", depends_on=first).enqueue(1).wait(10) == 1

    def reported():
        return sum(run.rows for run in get_store().run(ledgers.find_ledger(report.key)).runs)

    eventually(lambda: reported() == 2)
    assert "does not say how often it syncs" in worker.output
    refused = {entry["object"] for server in cluster.servers for entry in server.client.acl_log()}
    assert refused == {"config|get"}

    configure(redis_url=cluster.url.replace("://", "://jobsite:wrong@"))
    with pytest.raises(StoreUnavailable, match="user or password"):
        tasks.echo.enqueue()


def test_a_user_without_channels_still_gets_jobs_done(own_server, configure, start_worker):
    server = own_server()
    server.client.execute_command("ACL", "SETUSER", "quiet", "on", ">secret", "~*", "+@all")
    configure(redis_url=server.url.replace("://", "://quiet:secret@"))
    start_worker()
    assert tasks.echo.enqueue(1).wait(10) == 1


def test_tls_checks_the_certificate(own_server, configure, start_worker, tmp_path):
    certificate, key = self_signed_certificate(tmp_path)
    port = free_port()
    own_server(tls_port=port, tls_cert_file=certificate, tls_key_file=key, tls_auth_clients="no")
    configure(redis_url=f"rediss://127.0.0.1:{port}")
    with pytest.raises(StoreUnavailable, match="certificate"):
        tasks.echo.enqueue()
    configure(redis_url=f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}")
    start_worker()
    assert tasks.echo.enqueue(1).wait(10) == 1


@pytest.mark.parametrize(
    "url", ["localhost:6379", "http://localhost", "redis+sentinel://host", "redis://a:b/c@host"]
)
def test_a_wrong_url_is_refused_with_the_forms(configure, url):
    with pytest.raises(ConfigurationError, match="not of the form"):
        configure(redis_url=url)
