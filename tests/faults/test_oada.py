"""A second Jobsite is the remote OADA server, and each side is killed while jobs run."""

import asyncio
import contextlib
import os
from collections import Counter

from queues.core import ksuid
from queues.core.services import Server
from queues.oada import connect
from queues.oada.tree import entries_of
from tests.oada.remote import RemoteJobsite
from tests.oada.trees import Tree
from tests.support.programs import JOBSITE
from tests.support.topologies import Cluster
from tests.support.waiting import eventually

JOBS = 2000


def test_jobs_are_filed_once_whichever_side_restarts(own_server, configure, run, tmp_path):
    our_store = own_server(appendonly="yes", appendfsync="always")
    configure(lease=3)
    runs = tmp_path / "runs"
    runs.touch()
    with contextlib.closing(RemoteJobsite(tmp_path)) as remote:
        tree = Tree(remote.server)
        env = {**os.environ, "OADA_URL": remote.url, "OADA_TOKEN": remote.server.token}
        command = (*JOBSITE, "worker", "--import", "tests.oada.handlers", "--concurrency", 5)

        def start_workers():
            started = [run(*command, env={**env, "RUNS": str(runs)}) for _ in range(3)]
            for worker in started:
                worker.expect("is ready")
            return started

        def ran():
            return Counter(runs.read_text().split())

        async def request_all(requests):
            async with connect(**tree.target) as oada:
                return await oada.require_many(requests)

        def post(numbers):
            jobs = {ksuid.new(): {"n": n if n % 10 else -1, "sleep": 0.05} for n in numbers}
            kind = {"service": "mailer", "type": "double"}
            puts = [("put", f"/resources/{k}", {**kind, "config": c}) for k, c in jobs.items()]
            asyncio.run(request_all(puts))
            tree.oada.put(tree.layout.pending, {key: {"_id": f"resources/{key}"} for key in jobs})
            return jobs

        workers = start_workers()
        configs = post(range(JOBS // 2))
        eventually(lambda: tree.listed("success"), 60)
        remote.kill()
        before = len(ran())
        assert before < JOBS // 2
        eventually(lambda: tree.connections()["home"].state == "failing", 60)
        eventually(lambda: len(ran()) > before, 60)
        remote.start()
        eventually(lambda: not tree.pending(), 120)
        assert ran() == Counter(f"resources/{key}" for key in configs), "an outage repeats no run"

        configs |= post(range(JOBS // 2, JOBS - 100))
        eventually(lambda: len(ran()) > JOBS // 2 + 200, 60)
        for worker in workers:
            worker.process.kill()
        our_store.kill()
        assert tree.pending()
        configs |= post(range(JOBS - 100, JOBS))
        our_store.start()
        start_workers()
        eventually(lambda: not tree.pending(), 120)

        failing = {key for key, config in configs.items() if config["n"] < 0}
        assert tree.listed("success") == configs.keys() - failing
        assert tree.listed("failure") == tree.listed("failure", "negative") == failing
        assert tree.jobs().keys() == configs.keys()
        replies = asyncio.run(request_all([("get", f"/resources/{key}") for key in configs]))
    for config, (_, _, document) in zip(configs.values(), replies, strict=True):
        statuses = Counter(each["status"] for each in entries_of(document["updates"]).values())
        assert statuses[document["status"]] == statuses["success"] + statuses["failure"] == 1
        assert config["n"] < 0 or document["result"] == {"n": 2 * config["n"]}
    # Only the jobs that the killed workers held are run again.
    assert len(ran()) == JOBS
    assert ran().total() - JOBS <= 3 * 5 * 2


def test_a_service_runs_on_a_cluster(start_topology, run):
    start_topology(Cluster)
    run(*JOBSITE, "worker", "--import", "tests.oada.handlers").expect("is ready")
    tree = Tree(Server())
    assert tree.filed(tree.post("double", n=2), "success")["result"] == {"n": 4}
