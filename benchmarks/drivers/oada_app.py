"""An OADA service with a handler that does nothing. Given a count, it times that many jobs."""

import asyncio
import os
import sys
import time

import uvloop

from benchmarks.drivers.common import ARGUMENT
from queues.core import ksuid
from queues.oada import Client, Context, Job, Service, connect
from queues.oada.tree import Layout, entries_of

_SERVER = {name: os.environ.get(f"BENCHMARK_OADA_{name.upper()}") for name in ("domain", "token")}
_LINKS_AT_ONCE = 100

service = Service("benchmark", domain=_SERVER["domain"], token=_SERVER["token"])
_LAYOUT = Layout(service.name)


@service.on("measure")
async def measure(job: Job, context: Context) -> dict[str, int]:
    return {"length": len(job.config["text"])}


async def _seconds_for(oada: Client, count: int) -> float:
    """From the first link until `pending` is empty. The resources are made before."""
    keys = [ksuid.new() for _ in range(count)]
    job = {"service": service.name, "type": "measure", "config": {"text": ARGUMENT}}
    batches = [keys[n : n + _LINKS_AT_ONCE] for n in range(0, count, _LINKS_AT_ONCE)]
    for batch in batches:
        await oada.require_many([("put", f"/resources/{key}", job) for key in batch])
    start = time.perf_counter()
    for batch in batches:
        await oada.put(_LAYOUT.pending, {key: {"_id": f"resources/{key}"} for key in batch})
    last = f"{_LAYOUT.pending}/{keys[-1]}"
    while await oada.exists(last) or entries_of(await oada.get(_LAYOUT.pending)):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    seconds = time.perf_counter() - start
    days = f"{_LAYOUT.outcomes('success')}/day-index"
    filed = {key for day in await oada.get(days) for key in await oada.get(f"{days}/{day}")}
    read = await oada.require_many([("get", f"/resources/{key}") for key in keys[::50]])
    results = {(each.data["result"]["length"], len(each.data["updates"])) for each in read}
    if not filed.issuperset(keys) or results != {(len(ARGUMENT), 2)}:
        sys.exit(f"{len(filed & set(keys))} of {count} jobs were filed, with {results}.")
    return seconds


async def _rate(count: int) -> float:
    async with connect(**_SERVER) as oada:
        await _seconds_for(oada, max(count // 10, 1))
        return count / await _seconds_for(oada, count)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(uvloop.run(_rate(int(sys.argv[1]))))
    else:
        service.run()
