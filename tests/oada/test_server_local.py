import asyncio
import contextlib
import json

import pytest

from queues.oada.server.local import LocalServer, Refused
from queues.store import layout
from queues.store.resources.retention import sweep_resources
from queues.store.resources.scripts import CHANNEL_ENDING
from tests.support.topologies import Cluster
from tests.support.waiting import eventually

JOBS = "/bookmarks/services/mail/jobs"
DAY = f"{JOBS}/success/day-index/2026-01-02"


def own(document):
    return {key: value for key, value in document.items() if not key.startswith("_")}


async def create(server, data):
    reply = await server.request("POST", "/resources", data)
    assert reply.status == 201, reply
    return reply.headers["content-location"][1:]


async def read(server, path):
    reply = await server.request("GET", path)
    assert reply.status == 200, reply
    return reply.data


def test_a_job_goes_from_pending_to_its_day(store):
    async def scenario(server):
        job = await create(server, {"service": "mail", "type": "send", "config": {"to": []}})
        await server.request("PUT", f"{JOBS}/pending/a", {"_id": job})
        assert list(own(await read(server, "/bookmarks/services"))) == ["mail"]
        pending = await read(server, f"{JOBS}/pending")
        assert own(pending) == {"a": {"_id": job}}
        assert pending["_type"] == "application/vnd.oada.service.jobs.1+json"
        changes = server.watch(f"{JOBS}/pending", pending["_rev"] - 1)
        assert own((await anext(changes))[0]["body"]) == {"a": {"_id": job}}

        replies = await server.request_many(
            [
                ("POST", f"/{job}/updates", {"status": "started"}),
                ("PUT", f"/{job}", {"status": "success", "result": {"sent": 1}}),
                ("PUT", "/elsewhere", {}),
                ("PUT", DAY, {"a": {"_id": job, "_rev": 0}}),
                ("DELETE", f"{JOBS}/pending/a"),
                ("GET", f"{DAY}/a/result"),
            ]
        )
        assert [reply.status for reply in replies] == [201, 201, 404, 201, 204, 200]
        assert replies[-1].data == {"sent": 1}
        assert replies[-1].headers["content-location"] == f"/{job}/result"
        assert own(await read(server, DAY)) == {"a": {"_id": job, "_rev": 3}}
        (change,) = await anext(changes)
        assert (change["type"], own(change["body"])) == ("delete", {"a": None})

        rev = (await read(server, f"{JOBS}/success"))["_rev"]
        parent, child = await read(server, f"{JOBS}/success/_meta/_changes/{rev}")
        assert (parent["path"], child["path"]) == ("", "/day-index/2026-01-02")
        assert child["body"]["a"] == {"_id": job, "_rev": 3}

        await server.request("DELETE", f"/{pending['_id']}")
        assert [each[0]["body"] async for each in changes] == [None]
        with pytest.raises(Refused, match="Nothing is at this path"):
            await anext(server.watch(f"{JOBS}/pending"))

    asyncio.run(scenario(LocalServer(store)))


def test_large_and_deep_resources_come_back_in_their_order(store):
    deep = {"end": [{}]}
    for _ in range(90):
        deep = {"in": deep}
    wide = {f"k{n * 7919 % 3001}": {"n": n} for n in range(3001)}
    document = {"z": wide, "deep": deep, "text": "é\0\1" * 5000, "a": wide, "": {}, "b": 2**70}

    async def scenario(server):
        resource = await create(server, document)
        assert json.dumps(own(await read(server, f"/{resource}"))) == json.dumps(document)
        assert await read(server, f"/{resource}/deep{'/in' * 90}/end/0") == {}

    asyncio.run(scenario(LocalServer(store)))


def test_it_runs_on_a_cluster(tmp_path_factory, configure):
    async def scenario(server):
        job = await create(server, {"n": 1})
        await server.request("PUT", f"{JOBS}/pending/a", {"_id": job})
        changes = server.watch(f"{JOBS}/pending", 1)
        assert "a" in (await anext(changes))[0]["body"]
        await server.request("DELETE", f"{JOBS}/pending/a")
        assert (await anext(changes))[0]["type"] == "delete"

    with contextlib.closing(Cluster(lambda: tmp_path_factory.mktemp("node"))) as cluster:
        store = configure(redis_url=cluster.url)
        asyncio.run(asyncio.wait_for(scenario(LocalServer(store)), 20))
        store.run(sweep_resources(store.settings))


def test_the_watches_of_one_loop_share_a_subscription(store, redis_server):
    async def scenario():
        resource = await create(LocalServer(store), {})
        watches = [LocalServer(store).watch(f"/{resource}", 0) for _ in range(5)]
        for watch in watches:
            await anext(watch)
        await LocalServer(store).request("PUT", f"/{resource}/n", 1)
        assert [(await anext(watch))[0]["body"]["n"] for watch in watches] == [1] * 5
        channel = layout.events_channel(store.settings.prefix) + CHANNEL_ENDING

        def subscribers():
            return redis_server.client.pubsub_numsub(channel)[0][1]

        assert await asyncio.to_thread(eventually, subscribers) == 1

    asyncio.run(scenario())
