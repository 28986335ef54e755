import asyncio

import pytest

from queues.oada.server.local import LocalServer
from queues.store.resources.retention import sweep_resources

JOBS = "/bookmarks/services/mail/jobs"
SUCCESS, FAILURE = (f"{JOBS}/{name}/day-index/2026-01-02" for name in ("success", "failure"))
NOTHING_KEPT = {"keep_finished": 0, "keep_finished_at_least": 0, "keep_oada_changes": 0}


@pytest.fixture
def server(store):
    return LocalServer(store)


@pytest.fixture
def sweep(store, configure):
    def sweep(**settings):
        # What one sweep lets go of, the next one finds.
        for _ in range(8):
            store.run(sweep_resources(configure(**settings).settings))

    return sweep


def ask(server, *requests):
    return asyncio.run(server.request_many(requests))


def file_jobs(server, day, keys):
    for key in keys:
        link = {"_id": f"resources/{key}"}
        replies = ask(
            server,
            ("PUT", f"/resources/{key}", {"config": {f"k{n}": n for n in range(40)}}),
            ("PUT", f"{JOBS}/pending/{key}", link),
            ("PUT", day, {key: {**link, "_rev": 0}}),
            ("DELETE", f"{JOBS}/pending/{key}"),
        )
        assert [reply.status for reply in replies] == [201, 201, 201, 204]


def keys_at(server, path):
    return [key for key in ask(server, ("GET", path))[0].data if not key.startswith("_")]


def existing(server, *keys):
    replies = ask(server, *(("HEAD", f"/resources/{key}") for key in keys))
    return [key for key, reply in zip(keys, replies, strict=True) if reply.status == 200]


def test_successes_go_by_count_and_age_and_the_rest_stays(server, sweep):
    successes = [f"s{n}" for n in range(250)]
    file_jobs(server, SUCCESS, successes)
    file_jobs(server, FAILURE, ["failed"])
    ask(
        server,
        ("PUT", "/resources/orphan", {}),
        ("PUT", "/resources/waiting", {}),
        ("PUT", f"{JOBS}/pending/waiting", {"_id": "resources/waiting"}),
        ("PUT", "/bookmarks/kept", {"_id": "resources/s0"}),
    )
    sweep(keep_finished_count=10)
    assert keys_at(server, SUCCESS) == successes, "they are younger than KEEP_FINISHED_AT_LEAST"
    sweep(keep_finished_at_least=0)
    assert keys_at(server, SUCCESS) == successes[-10:]
    assert existing(server, *successes, "orphan") == ["s0", *successes[-10:], "orphan"]

    sweep(**NOTHING_KEPT)
    left = existing(server, *successes, "orphan", "waiting", "failed")
    assert left == ["s0", "waiting", "failed"]
    assert keys_at(server, f"{JOBS}/success/day-index") == []
    assert keys_at(server, FAILURE) == ["failed"]


def test_a_deleted_service_leaves_nothing_behind(server, sweep, store, redis_server):
    file_jobs(server, SUCCESS, [f"s{n}" for n in range(150)])
    file_jobs(server, FAILURE, [f"f{n}" for n in range(150)])
    ask(server, ("DELETE", "/bookmarks/services/mail"))
    sweep(**NOTHING_KEPT)
    client, prefix = redis_server.client, f"{store.settings.prefix}:{{.oada}}:"
    names = {key.decode().removeprefix(prefix) for key in client.keys(f"{prefix}*")}
    assert names == {"heads", "links", "control"}
    assert (client.hlen(f"{prefix}heads"), client.zcard(f"{prefix}links")) == (2, 1)


def test_a_watch_from_before_the_history_learns_of_the_days(server, sweep):
    file_jobs(server, SUCCESS, ["early"])
    rev = ask(server, ("GET", f"{JOBS}/success/_rev"))[0].data
    file_jobs(server, SUCCESS, ["missed"])
    sweep(keep_oada_changes=0)

    async def first_change():
        return await anext(server.watch(f"{JOBS}/success", rev))

    own, day, *_ = asyncio.run(first_change())
    assert own["body"]["_meta"] == {"complete": True, "_rev": rev + 1}
    assert (day["path"], day["body"]["missed"]["_id"]) == (
        "/day-index/2026-01-02",
        "resources/missed",
    )


def test_a_write_takes_as_many_commands_in_a_long_list_as_in_a_short_one(server, redis_server):
    def commands(service, length):
        path = f"/bookmarks/services/{service}/jobs/pending"
        ask(server, ("PUT", path, {f"k{n}": {"_id": f"resources/{n}"} for n in range(length)}))
        redis_server.client.config_resetstat()
        ask(server, ("PUT", f"{path}/new", {"_id": "resources/new"}), ("DELETE", f"{path}/k5"))
        stats = redis_server.client.info("commandstats")
        assert len(keys_at(server, path)) == length
        return {name: figures["calls"] for name, figures in stats.items() if "eval" not in name}

    assert commands("short", 40) == commands("long", 20_000)
