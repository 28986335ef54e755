"""Merging, links, revisions and history, against a plain model of the protocol."""

import asyncio
import copy
import json
import random

import pytest

from queues.oada.server.local import LocalServer
from queues.store.resources.retention import sweep_resources

RESOURCES = ("r0", "r1", "r2", "r3")
KEYS = ("a", "b", "c", "é x")
LEAVES = (None, 0, 1.5, 2**63, True, "", "\0\1", [], [{}], [1, {"_id": "resources/r0"}], "x" * 600)


def target_of(value):
    return value["_id"].split("/")[1] if isinstance(value, dict) and "_id" in value else None


def nested(keys, value):
    return {keys[0]: nested(keys[1:], value)} if keys else value


def links_in(value, keys=()):
    for key, member in value.items():
        if isinstance(member, dict):
            if target_of(member):
                yield (*keys, key), member
            yield from links_in(member, (*keys, key))


class Model:
    def __init__(self):
        self.bodies = {key: {} for key in RESOURCES}
        self.revs = dict.fromkeys(RESOURCES, 1)

    def resolve(self, key, keys, followed):
        value, first = self.bodies[key], 0
        for n, step in enumerate(keys):
            value = value.get(step, ...) if isinstance(value, dict) else ...
            if target_of(value) and n < followed:
                key, first = target_of(value), n + 1
                value = self.bodies[key]
        return key, keys[first:], value

    def put(self, key, keys, body):
        key, keys, _ = self.resolve(key, keys, len(keys))
        patch = copy.deepcopy(nested(keys, body))
        if not isinstance(patch, dict):
            return 400
        if patch.pop("_id", f"resources/{key}") != f"resources/{key}":
            return 422
        patch.pop("_rev", None)
        self.merge(self.bodies[key], patch)
        self.written(key)
        return 201

    def merge(self, old, patch):
        for key, value in patch.items():
            if not isinstance(value, dict):
                old[key] = value
                continue
            if not isinstance(old.get(key), dict):
                old[key] = {}
            self.merge(old[key], value)
            if "_id" in value and "_rev" in old[key]:
                old[key]["_rev"] = self.revs[target_of(value)]

    def delete(self, key, keys):
        key, keys, value = self.resolve(key, keys, len(keys) - 1)
        if value is not ...:
            del self.resolve(key, keys[:-1], 0)[2][keys[-1]]
            self.written(key)
        return 204

    def written(self, key):
        self.revs[key] += 1
        for parent in RESOURCES:
            for _, link in list(links_in(self.bodies[parent])):
                if target_of(link) == key and "_rev" in link:
                    link["_rev"] = self.revs[key]
                    self.written(parent)


def any_value(chance, below, depth=0):
    """Links lead only to the resources in `below`, so that the order of propagation is moot."""
    roll = chance.random()
    if roll < 0.2 and below:
        link = {"_id": f"resources/{chance.choice(below)}"}
        return link | ({"_rev": 0} if chance.random() < 0.7 else {})
    if roll < 0.25:
        return {f"w{n}": n for n in chance.sample(range(60), 40)}
    if roll < 0.28:
        return nested(["a"] * 20, 1)
    if roll < 0.7 and depth < 3:
        keys = chance.sample(KEYS, chance.randrange(4))
        return {key: any_value(chance, below, depth + 1) for key in keys}
    return chance.choice(LEAVES)


def any_request(chance, model):
    key = chance.choice(RESOURCES)
    keys = [chance.choice((*KEYS, "a", "w1")) for _ in range(chance.randrange(4))]
    path = "/".join(("/resources", key, *keys))
    if keys and chance.random() < 0.25:
        return ("DELETE", path), model.delete(key, keys)
    holder = model.resolve(key, keys, len(keys))[0]
    body = any_value(chance, RESOURCES[RESOURCES.index(holder) + 1 :])
    if chance.random() < 0.1:
        rev = model.revs[holder] - chance.randrange(2)
        status = model.put(key, keys, body) if rev == model.revs[holder] else 412
        return ("PUT", path, body, {"If-Match": f'"other/1", "{holder}/{rev}"'}), status
    return ("PUT", path, body), model.put(key, keys, body)


def own(document):
    return {key: value for key, value in document.items() if not key.startswith("_")}


def apply(mirror, body, is_delete):
    for key, value in body.items():
        if is_delete and value is None:
            mirror.pop(key, None)
        elif not isinstance(value, dict):
            mirror[key] = value
        elif is_delete:
            apply(mirror[key] if isinstance(mirror.get(key), dict) else {}, value, True)
        else:
            if not isinstance(mirror.get(key), dict):
                mirror[key] = {}
            apply(mirror[key], value, False)


async def follow(server, key, mirror, rev, last):
    changes = server.watch(f"/resources/{key}", rev)
    while rev < last:
        first = (await asyncio.wait_for(anext(changes), 10))[0]
        apply(mirror, own(first["body"]), first["type"] == "delete")
        rev = first["body"]["_rev"]
    await changes.aclose()
    return mirror


@pytest.mark.parametrize("seed", range(20))
def test_the_store_agrees_with_the_model(store, configure, seed):
    chance, model, server = random.Random(seed), Model(), LocalServer(store)

    async def write(rounds):
        for _ in range(rounds):
            asked = [any_request(chance, model) for _ in range(chance.choice((1, 2, 12)))]
            replies = await server.request_many([request for request, _ in asked])
            assert [each.status for each in replies] == [status for _, status in asked]
            for key in RESOURCES:
                document = (await server.request("GET", f"/resources/{key}")).data
                assert json.dumps(own(document)) == json.dumps(model.bodies[key])
                assert document["_rev"] == model.revs[key]

    async def scenario():
        await server.request_many([("PUT", f"/resources/{key}", {}) for key in RESOURCES])
        await write(15)
        earlier = copy.deepcopy(model)
        await store.arun(sweep_resources(store.settings))
        await write(15)
        for key in RESOURCES:
            assert await follow(server, key, {}, 0, model.revs[key]) == model.bodies[key]
        await store.arun(sweep_resources(configure(keep_oada_changes=0).settings))
        for key in RESOURCES:
            last = await server.request("GET", f"/resources/{key}/_meta/_changes/{model.revs[key]}")
            assert last.status == 404
            mirror = earlier.bodies[key]
            await follow(server, key, mirror, earlier.revs[key], model.revs[key])
            assert mirror == model.bodies[key]

    asyncio.run(scenario())


def test_propagation_ends_in_a_circle_of_links(store):
    async def scenario(server):
        await server.request("PUT", "/resources/a", {"b": {"_id": "resources/b", "_rev": 0}})
        await server.request("PUT", "/resources/b", {"a": {"_id": "resources/a", "_rev": 0}})
        await server.request("PUT", "/resources/a/n", 1)
        a, b = await server.request_many([("GET", "/resources/a"), ("GET", "/resources/b")])
        assert (a.data["_rev"], b.data["_rev"], b.data["a"]["_rev"]) == (3, 2, 3)

    asyncio.run(scenario(LocalServer(store)))
