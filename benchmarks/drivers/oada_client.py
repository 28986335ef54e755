"""An OADA producer. It answers each line of JSON, `[function, *arguments]`, with one."""

import asyncio
import contextlib
import http.client
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import uvloop

from benchmarks.drivers.common import ARGUMENT, settled
from queues.core import ksuid
from queues.oada import ado_job, connect
from queues.oada.tree import Layout, entries_of, find_layout

_SERVER = json.loads(os.environ.get("BENCHMARK_OADA_SERVER", "{}"))
_LINKS_AT_ONCE = 100
_CONFIGS = {
    "small": {"text": ARGUMENT},
    # About 100 kB.
    "large": {"text": ARGUMENT, "rows": [{"id": n, "name": f"customer {n}"} for n in range(3000)]},
}
_oada = connect(**_SERVER)
# By service, the keys of the jobs that `make` made last.
_made: dict[Layout, list[str]] = {}


async def use_older_layout(service: str) -> None:
    layout = Layout(service, is_old=True)
    for path in (layout.pending, layout.outcomes("success")):
        await _oada.ensure(path, layout.tree)


async def make(services: list[str], count: int, job_type: str, config: str) -> None:
    """That many resources in all, which nothing links to yet."""
    _made.clear()
    for name in services:
        keys = [ksuid.new() for _ in range(max(count // len(services), 1))]
        job = {"service": name, "type": job_type, "config": _CONFIGS[config]}
        for batch in _batches(keys):
            await _oada.require_many([("put", f"/resources/{key}", job) for key in batch])
        _made[await find_layout(_oada, name)] = keys


async def link() -> None:
    for layout, keys in _made.items():
        for batch in _batches(keys):
            await _oada.put(layout.pending, {key: {"_id": f"resources/{key}"} for key in batch})


async def wait_for_all() -> int:
    for layout, keys in _made.items():
        last = f"{layout.pending}/{keys[-1]}"
        while await _oada.exists(last) or entries_of(await _oada.get(layout.pending)):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return sum(map(len, _made.values()))


async def verify(status: str, updates: int) -> None:
    """Every job is in a day's list, and those read back have their result and updates."""
    for layout, keys in _made.items():
        days = f"{layout.outcomes(status)}/day-index"
        filed = {key for day in await _oada.get(days) for key in await _oada.get(f"{days}/{day}")}
        read = await _oada.require_many([("get", f"/resources/{key}") for key in keys[::50]])
        found = {(job["result"].get("length"), len(job["updates"])) for _, _, job in read}
        wanted = (len(ARGUMENT) if status == "success" else None, updates)
        if not filed.issuperset(keys) or found != {wanted}:
            sys.exit(f"{len(filed & set(keys))} of {len(keys)} jobs were filed, with {found}.")


async def one_job(service: str, times: int) -> float:
    job = {"service": service, "type": "measure", "config": _CONFIGS["small"]}
    return await _median_ms(times, lambda: ado_job(job, **_SERVER))


async def requests(config: str, times: int) -> dict[str, dict[str, float]]:
    path, body = f"/resources/{ksuid.new()}", {"config": _CONFIGS[config]}
    text = json.dumps(body)
    with contextlib.closing(_Http()) as over_http:
        put = await _both(
            times, lambda: over_http("PUT", path, text), lambda: _oada.put(path, body)
        )
        get = await _both(times, lambda: over_http("GET", path), lambda: _oada.get(path))
        changes = _oada.watch(path, await _oada.get(f"{path}/_rev"))

        async def heard(written: Any) -> None:
            await settled(written)
            await anext(changes)

        async with contextlib.aclosing(changes):
            watch = await _both(
                times,
                lambda: heard(over_http("PUT", path, text)),
                lambda: heard(_oada.put(path, body)),
            )
    return {"PUT": put, "GET": get, "PUT until a watch hears of it": watch}


async def read_day(count: int) -> dict[str, float]:
    # Outside any service's tree, so that no bridge is busy with it.
    path = f"/resources/{ksuid.new()}"
    for batch in _batches([ksuid.new() for _ in range(count)]):
        await _oada.put(path, {key: {"_id": f"resources/{key}", "_rev": 0} for key in batch})
    if len(entries_of(await _oada.get(path))) != count:
        sys.exit("The list is not whole.")
    with contextlib.closing(_Http()) as over_http:
        return await _both(3, lambda: over_http("GET", path), lambda: _oada.get(path))


class _Http(http.client.HTTPConnection):
    def __init__(self) -> None:
        super().__init__(_SERVER["domain"].removeprefix("http://"))

    def __call__(self, method: str, path: str, body: str | None = None) -> bytes:
        bearer = f"Bearer {_SERVER['token']}"
        self.request(
            method, path, body, {"authorization": bearer, "content-type": "application/json"}
        )
        reply = self.getresponse()
        text = reply.read()
        if reply.status >= 300:
            sys.exit(f"{method} got {reply.status}: {text!r}")
        return text


async def _both(times: int, *calls: Callable[[], Any]) -> dict[str, float]:
    columns = zip(("over HTTP", "over the websocket"), calls, strict=True)
    return {column: await _median_ms(times, call) for column, call in columns}


async def _median_ms(times: int, call: Callable[[], Any]) -> float:
    samples = []
    for _ in range(times):
        start = time.perf_counter()
        await settled(call())
        samples.append(1000 * (time.perf_counter() - start))
    return statistics.median(samples)


def _batches(keys: list[str]) -> list[list[str]]:
    return [keys[n : n + _LINKS_AT_ONCE] for n in range(0, len(keys), _LINKS_AT_ONCE)]


if __name__ == "__main__":
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        for line in sys.stdin:
            function, *arguments = json.loads(line)
            print(json.dumps(runner.run(globals()[function](*arguments))), flush=True)
