"""Keeps a sample of what this version stores: python -m tests.stored_data.make"""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import redis

from queues import conf, enqueue_many, schedule, set_limits
from queues.core import failures
from queues.core.outcomes import Report
from queues.core.updates import encode_update
from queues.store import get_store, layout, registry
from queues.store.address import socket_path
from tests.stored_data.site import read_everything, running
from tests.support.holding import Holder
from tests.support.programs import JOBSITE, environment
from tests.support.rest import Client
from tests.support.tasks import echo
from tests.support.waiting import eventually


def fill(rest):
    store = get_store()
    store.run(registry.publish_tasks([echo.spec]))
    rule = {"columns": {"Job": "/id"}, "cron": "0 0 29 2 *", "filter": "state:failure"}
    rest.ask("PUT", "/reports/Failures", rule)
    rest.ask(
        "PUT",
        "/notifications/Lost",
        {"type": "email", "addresses": ["ops@example.com"], "kinds": ["lost"]},
    )

    done, failed, deleted = enqueue_many(
        echo.prepare({"n": n, "password": "kept"}) for n in range(3)
    )
    holder = Holder(store, "worker-1/1")
    holder.claim()
    log = b"".join(encode_update("info", "line é", {"n": n}, 1) for n in range(100)).decode()
    holder.exchange(reports=[Report(done.key, holder.records[done.key].started_at, 0, log, 0.5)])
    holder.succeed(done.key, result={"total": 1.5})
    error = failures.make_error("JobError", "no such mailbox", "bad-address", trace="Traceback")
    holder.fail(failed.key, deleted.key, error=error)
    rest.ask("DELETE", f"/jobs/{deleted.id}")
    rest.ask("POST", f"/jobs/{echo.enqueue('cancelled').id}/cancel")

    echo.using(queue_name="other", depends_on=failed).enqueue("dependant")
    echo.using(run_after=datetime(2120, 1, 1, tzinfo=UTC), unique="later").enqueue("scheduled")
    echo.using(priority=5, retries=2, timeout=30).enqueue("large " * 500)
    echo.enqueue("running")
    Holder(store, "worker-2/1", lease=0.001).claim(1)
    rest.ask("POST", "/queues/other/pause", {"reason": "kept"})
    set_limits("other", concurrency=2, rate=100, per=60)
    schedule("nightly", echo.prepare("tick"), cron="@daily", timezone="Europe/Berlin")
    rest.ask("PATCH", "/schedules/nightly", {"paused": True})
    rest.put(f"{rest.url}/resources/kept", json={"a": {"b": [1, 2.5, None]}}).raise_for_status()
    eventually(lambda: rest.read("/reports/Failures")["runs"][0]["rows"] == 2)
    rest.ask("PATCH", "/reports/Failures", {"paused": True})


def main():
    target = Path(__file__).parent / f"format_{layout.FORMAT}"
    target.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, ".jobsite")
        with running(folder, "--no-worker") as url:
            command = [*JOBSITE, "apitoken", "create", "kept", "--scope", "admin"]
            env = environment(LOGNAME="tester")
            token = subprocess.check_output(command, cwd=folder, env=env, text=True).split()[-1]
            conf.use(conf.Settings(home=str(home)))
            fill(Client(url, token))
            expected = {"token": token, "found": read_everything(url, token)}
            client = redis.Redis(unix_socket_path=str(socket_path(home)))
            client.bgrewriteaof()
            eventually(lambda: not client.info()["aof_rewrite_in_progress"])
        (base,) = home.glob("store/appendonlydir/*.base.aof")
        shutil.copy(base, target / "store.aof")
        with contextlib.closing(sqlite3.connect(home / "jobsite.sqlite3")) as database:
            (target / "database.sql").write_text("\n".join(database.iterdump()) + "\n")
    (target / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
