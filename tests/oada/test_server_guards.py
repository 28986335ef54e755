"""Random requests about the guarded part of the tree, by an admin and by others."""

import asyncio
import json
import random

import msgspec
import pytest

from queues.actions.actors import Actor
from queues.oada.server.access import viewer_for
from queues.oada.server.local import LocalServer
from queues.oada.server.messages import Refused
from queues.oada.server.resources import Resources, prepare
from queues.store.resources.retention import sweep_resources

SERVICES = [f"/bookmarks/services/{name}" for name in "ab"]
RESOURCES = [f"/resources/r{n}" for n in range(6)]
ROOTS = [*SERVICES, *(f"{each}/queues" for each in SERVICES), "/bookmarks/services", *RESOURCES]
KEYS = ("a", "b", "e", "e", "queues", "queues", "token", "jobs", "pending", "_meta", "_id", "_rev")
ACTORS = {
    "admin": Actor.of_shell(),
    "worker": Actor("worker", "api", frozenset({"work"})),
    "limited": Actor("limited", "api", frozenset({"work"}), frozenset({"oada:a"})),
    "producer": Actor("producer", "api", frozenset({"enqueue", "view_payloads"})),
}


def any_value(chance, depth=0):
    roll = chance.random()
    if roll < 0.15 or depth > 2:
        return chance.choice((1, None, [], chance.choice(RESOURCES)[1:]))
    value = {
        key: any_value(chance, depth + 1)
        for key in chance.sample(KEYS, chance.choice((0, 0, 1, 2)))
    }
    if roll < 0.55:
        value |= {"_id": chance.choice(RESOURCES)[1:]} | chance.choice(({}, {"_rev": 0}))
    return value


async def actor_named(name):
    return ACTORS[name]


@pytest.mark.parametrize("seed", range(4))
def test_nobody_else_reads_or_changes_an_entry(store, configure, seed):
    chance, resources, local = random.Random(seed), Resources(store), LocalServer(store)

    async def ask(name, method, path, data=None):
        viewer = await viewer_for(actor_named, name)
        request = prepare(method, path, data, {"content-type": "application/json"}, viewer)
        try:
            reply = await resources.finish(request, (await resources.start(request))[0])
        except Refused as refusal:
            reply = refusal.reply
        assert reply.status < 500, reply
        return msgspec.json.encode(reply.data).decode(), reply.headers.get("x-oada-rev")

    async def tokens():
        paths = [f"{service}/queues/{key}/token" for service in SERVICES for key in "abe"]
        replies = await local.request_many([("GET", path) for path in paths])
        return [reply.data if reply.status == 200 else None for reply in replies]

    async def scenario():
        for _ in range(250):
            name, before = chance.choice(list(ACTORS)), await tokens()
            path = "/".join((chance.choice(ROOTS), *chance.choices(KEYS, k=chance.randrange(3))))
            method, body = chance.choice(("put", "put", "put", "delete")), any_value(chance)
            if name == "admin" and chance.random() < 0.3:
                method, path, body = "put", f"{chance.choice(SERVICES)}/queues/e/token", "hush"
            await ask(name, method, path, body)
            assert name == "admin" or await tokens() == before, (name, method, path, body)
            for where in (path, "/bookmarks", chance.choice(ROOTS)):
                text, rev = await ask("worker", "get", where)
                change, _ = await ask("worker", "get", f"{where}/_meta/_changes/{rev or 1}")
                assert "hush" not in json.dumps([json.loads(text), json.loads(change)])
        none_kept = configure(keep_finished=0, keep_finished_at_least=0, keep_oada_changes=0)
        await store.arun(sweep_resources(none_kept.settings))

    asyncio.run(scenario())
