"""200,000 jobs while processes are killed, stopped and cut off. Run it with -s for the report."""

import contextlib
import itertools
import json
import os
import random
import subprocess
import time
import urllib.request
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import msgspec

from queues import StoreUnavailable, enqueue_many
from queues.core import names
from queues.store import get_store, summaries
from tests.faults.chaos import tasks
from tests.faults.chaos.site import LEASE, Site
from tests.support.holding import find_all
from tests.support.programs import JOBSITE, ROOT, environment
from tests.support.proxy import FaultyProxy
from tests.support.waiting import eventually

JOBS = int(os.environ.get("CHAOS_JOBS", 200_000))
SEED = int(os.environ.get("CHAOS_SEED", 1))
PORTION = 500
ROUNDS_OF_FAULTS = 2


def prepare(number, earlier):
    """Under a key of its own, so that a producer can send it again."""
    sort = number % 100
    if sort < 60:
        job = tasks.plain.using(priority=sort % 3, unique=sort == 0).prepare(number)
    elif sort < 80:
        job = tasks.waiting.prepare(number)
    elif sort < 90:
        job = tasks.batched.prepare(number)
    elif sort < 93:
        job = tasks.plain.using(run_after=timedelta(seconds=1)).prepare(number)
    elif sort < 95:
        job = tasks.failing_once.prepare(number)
    elif sort < 97:
        job = tasks.waiting.using(depends_on=earlier).prepare(number)
    elif sort == 97:
        job = tasks.snoozing.prepare(number, time.time() + 0.5)
    else:
        job = (tasks.slow if sort == 98 else tasks.timing_out).prepare(number)
    return msgspec.structs.replace(job, key=names.key_from(str(number)))


def until_accepted(send):
    def attempt():
        with contextlib.suppress(StoreUnavailable, OSError):
            return send()
        return None

    return eventually(attempt, timeout=120)


def post(site, token, numbers):
    jobs = [{"task": tasks.plain.name, "args": [n], "idempotency_key": str(n)} for n in numbers]
    request = urllib.request.Request(
        f"http://127.0.0.1:{site.port}/api/v1/jobs/batch",
        json.dumps({"jobs": jobs}).encode(),
        {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=10) as response:
        return response.read()


def produce(site, token, share_allowed):
    """Keeps pace with the faults, so that every one of them meets work."""
    earlier = []
    for first in range(0, JOBS, PORTION):
        eventually(lambda: first / JOBS < share_allowed(), timeout=120)  # noqa: B023
        numbers = range(first, min(first + PORTION, JOBS))
        if first // PORTION % 10 == 9:
            until_accepted(lambda: post(site, token, numbers))  # noqa: B023
        else:
            prepared = [prepare(number, earlier) for number in numbers]
            earlier = until_accepted(lambda: enqueue_many(prepared))[:2]  # noqa: B023
        time.sleep(0.02)


def unfinished(store):
    queues = store.run(summaries.summarize_queues())
    return sum(
        each.counts[state] for each in queues for state in ("scheduled", "queued", "running")
    )


def test_no_job_is_lost_and_every_repeat_has_a_cause(own_server, configure, tmp_path, request):
    server = own_server(appendonly="yes", appendfsync="always")
    direct, proxy = get_store(), FaultyProxy(server.port)
    request.addfinalizer(proxy.close)
    configure(redis_url=proxy.url, store_timeout=1)
    env = environment(
        JOBSITE_REDIS_URL=proxy.url,
        JOBSITE_STORE_TIMEOUT=1,
        JOBSITE_LEASE=LEASE,
        JOBSITE_KEEP_FINISHED_COUNT=JOBS,
        JOBSITE_SECRET_KEY="only for this test " * 4,
        DATABASE_URL=f"sqlite:///{tmp_path}/site.sqlite3",
        CHAOS_LEDGER=tmp_path / "ledger",
    )
    for command in (["migrate"], ["apitoken", "create", "chaos"]):
        output = subprocess.check_output([*JOBSITE, *command], env=env, cwd=ROOT, text=True)
    chance = random.Random(SEED)
    site = Site(server, proxy, chance, env)
    request.addfinalizer(site.close)

    plan = chance.sample(site.kinds * ROUNDS_OF_FAULTS, ROUNDS_OF_FAULTS * len(site.kinds))
    allowed = 0.0
    with ThreadPoolExecutor() as pool:
        producing = pool.submit(produce, site, output.split()[-1], lambda: allowed)
        for number, kind in enumerate(plan, 1):
            allowed = number / len(plan)
            time.sleep(chance.uniform(0.1, 0.4))
            site.inflict(kind)
            # Time to recover, so that one fault does not run into the next and explain it all.
            time.sleep(1)
        producing.result()
    eventually(lambda: not unfinished(direct), timeout=300, what=lambda: unfinished(direct))

    report = audit(direct, server.client, site, tmp_path / "ledger")
    print(f"\nSeed {SEED}; faults: {dict(Counter(fault.name for fault in site.faults))}")
    print(*(f"{name}: {count:,}" for name, count in report.items()), sep="\n")
    assert report["jobs"] == JOBS
    assert report["repeats"], "the faults met no work"
    assert not any(count for name, count in report.items() if name not in ("jobs", "repeats"))


def audit(store, client, site, ledger):
    starts = defaultdict(list)
    for line in ledger.read_text().splitlines():
        number, *start = map(int, line.split())
        starts[number].append(start)
    jobs = find_all(store, limit=10_000)
    results = {
        field[-names.KEY_LENGTH :].decode(): int(value)
        for key in client.keys("*:details")
        for field, value in client.hscan_iter(key, "result:*", 10_000)
    }
    report = dict.fromkeys(
        [
            "jobs",
            "lost",
            "stored twice",
            "ended wrongly",
            "stale results",
            "repeats",
            "unexplained repeats",
        ],
        0,
    )
    numbers = Counter(job.payload.args[0] for job in jobs)
    report["jobs"] = len(jobs)
    report["lost"] = sum(number not in numbers or number not in starts for number in range(JOBS))
    report["stored twice"] = sum(count > 1 for count in numbers.values())
    for job in jobs:
        record, its_starts = job.record, sorted(starts[job.payload.args[0]])
        expected = (
            ("failure", "timeout") if record.task == tasks.timing_out.name else ("success", "")
        )
        report["ended wrongly"] += (record.state, record.extra.kind) != expected
        if job.key in results:
            report["stale results"] += (
                not results[job.key] == record.started_at == its_starts[-1][0]
            )
        for (token, pid, planned), (next_token, _, _) in itertools.pairwise(its_starts):
            if not planned:
                report["repeats"] += 1
                if not site.explains(pid, token / 1e6, next_token / 1e6):
                    report["unexplained repeats"] += 1
                    print(f"Unexplained: {job.id}, {site.place(token / 1e6)}, then in", end=" ")
                    print(f"{(next_token - token) / 1e6:.3f} s; process {pid}")
    return report
