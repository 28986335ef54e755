"""Every surface on a Cluster, through slot migrations and a failover under load."""

import contextlib
import itertools
import re

import pytest

from queues import StoreUnavailable, schedule
from queues.actions import tokens
from queues.actions.actors import Actor
from queues.oada import do_job
from queues.store import get_store, schedules
from tests.faults.test_topologies import steady_load
from tests.support import tasks
from tests.support.incident import signed_in
from tests.support.rest import Client as RestClient
from tests.support.topologies import Cluster, is_in_sync
from tests.support.up import serve
from tests.support.waiting import eventually
from tests.yerbie.conftest import Client as YerbieClient

pytestmark = pytest.mark.django_db(transaction=True)


def test_the_whole_product_runs_on_a_cluster(start_topology, configure, start_worker, run, folder):
    cluster = start_topology(Cluster, replicas=True)
    configure(wait_for_replicas=1, store_timeout=2)
    start_worker("--import", "tests.faults.cluster_service")
    server = serve(run, "--yerbie-port", "0")
    yerbie = YerbieClient(int(server.expect(r"Yerbie: http://\S+:(\d+)")[1]))
    rest = RestClient(server.url, tokens.create_token(Actor.of_shell(), "test")[1])
    session = {name: morsel.value for name, morsel in signed_in().cookies.items()}
    rest.cookies.update(session)
    schedule("often", tasks.echo.using(queue_name="ticks").prepare(), every=1)
    numbers = itertools.count(1)

    def latest_tick():
        return get_store().run(schedules.find_schedule("often")).recent[:1]

    def use_everything():
        number, tick = next(numbers), latest_tick()
        job_id = rest.enqueue(number, task=tasks.echo.name)
        assert rest.read(f"/jobs/{job_id}", wait=20)["result"] == number
        for path in ("/", "/jobs/?q=queue:default", f"/jobs/{job_id}/", "/workers/"):
            page = rest.get(server.url + path)
            assert page.status_code == 200
            assert "default" in page.text
        yerbie.schedule(f"token {number}")
        assert yerbie.reserve()["jobToken"] == f"token {number}"
        assert yerbie.finished(f"token {number}") == {"jobToken": f"token {number}"}
        job = {"service": "doubler", "type": "double", "config": {"number": number}}
        assert do_job(job, timeout=30)["result"] == {"twice": 2 * number}
        eventually(lambda: latest_tick() != tick)

    with steady_load(folder):
        use_everything()
        keys = [key for node in cluster.servers[:3] for key in node.client.keys("*")]
        for tag in sorted({re.search(rb"\{(.*?)\}", key)[1].decode() for key in keys}):
            cluster.migrate(tag)
        use_everything()

        dead = cluster.owner_of("yerbie:")
        heir = cluster.servers[cluster.servers.index(dead) + 3]
        dead.kill()
        eventually(lambda: heir.client.info()["role"] == "master")
        dead.start()
        eventually(lambda: is_in_sync(dead))

        def is_serving():
            with contextlib.suppress(StoreUnavailable):
                return all(tasks.echo.using(queue_name=name).enqueue() for name in "abc")
            return False

        eventually(is_serving)
        use_everything()
