"""Stores that are down, full, forgetful, badly set up or newer."""

import pytest

from queues import ConfigurationError, StoreFull, StoreUnavailable, enqueue_many
from queues.store import get_store, health
from tests.support.holding import Holder, change, counts
from tests.support.programs import JOBSITE
from tests.support.tasks import echo
from tests.support.waiting import free_port


def test_a_store_that_is_down_is_named_without_its_password(configure):
    configure(redis_url=f"redis://user:hunter2@127.0.0.1:{free_port()}/1")
    with pytest.raises(
        StoreUnavailable, match=r"redis://127\.0\.0\.1:\d+/1.*JOBSITE_REDIS_URL"
    ) as down:
        echo.enqueue()
    assert "hunter2" not in str(down.value)
    assert len(down.value.unconfirmed) == 1


def test_a_missing_embedded_store_names_the_path_and_creates_nothing(configure, tmp_path):
    configure(home=tmp_path / "home")
    with pytest.raises(StoreUnavailable, match=f"{tmp_path}/home.*jobsite up.*JOBSITE_HOME"):
        echo.enqueue()
    assert not (tmp_path / "home").exists()


def test_a_restart_and_a_flushed_script_cache_go_unnoticed(own_server):
    server = own_server(appendonly="yes", appendfsync="always")
    echo.enqueue()
    server.kill()
    server.start()
    echo.enqueue()
    server.client.script_flush()
    enqueue_many(echo.prepare() for _ in range(1200))
    assert counts(get_store()) == {"queued": 1202}


def test_a_full_store_refuses_new_jobs_and_still_lets_the_backlog_shrink(own_server, start_worker):
    server = own_server()
    jobs = enqueue_many(echo.prepare("x" * 900) for _ in range(3000))
    server.client.config_set("maxmemory", server.client.info()["used_memory"] - 500_000)
    with pytest.raises(StoreFull, match="memory limit"):
        echo.enqueue()
    assert start_worker("--burst").wait() == 0
    assert counts(get_store()).keys() <= {"success"}
    change(get_store(), "purge", *jobs)
    assert echo.enqueue().refresh().state == "queued"


def test_a_store_that_may_evict_is_refused_with_the_fix(own_server, run):
    own_server(maxmemory_policy="allkeys-lru")
    worker = run(*JOBSITE, "worker")
    assert worker.wait() == 1
    assert "maxmemory-policy noeviction" in worker.output


def test_durability_is_put_in_words(own_server):
    server = own_server()
    assert "loses every job" in get_store().run(health.read_health()).durability
    server.client.config_set("appendonly", "yes")
    assert "last second" in get_store().run(health.read_health()).durability


def test_data_in_a_newer_format_is_left_alone(store, redis_server):
    echo.enqueue()
    redis_server.client.hset(f"{store.settings.prefix}:{{default}}:control", "format", 99)
    for use in (echo.enqueue, Holder(store).claim, lambda: counts(store)):
        with pytest.raises(ConfigurationError, match=r"format 99.*Upgrade"):
            use()


def test_prefixes_keep_projects_apart_and_no_key_expires(store, configure, redis_server):
    echo.enqueue()
    assert Holder(configure(prefix="another")).claim() == []
    Holder(store).fail_all()
    assert {redis_server.client.ttl(key) for key in redis_server.client.keys("*")} == {-1}
