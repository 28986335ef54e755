import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.programs import ROOT
from tests.support.waiting import eventually


def waiting_workers(api):
    return len(api.read("/workers")["items"])


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_example_worker_runs_jobs_beside_one_of_ours(api, run, start_worker):
    start_worker()
    env = {**os.environ, "JOBSITE_URL": api.url, "JOBSITE_TOKEN": api.token}
    node = run("node", ROOT / "examples/worker.mjs", env=env)
    eventually(lambda: waiting_workers(api) == 2, what=lambda: node.output)
    good, bad = (api.enqueue(text, task="text.shout") for text in ("hi", 5))
    assert api.read(f"/jobs/{good}", wait=20)["result"] == "HI"
    assert api.read(f"/jobs/{bad}", wait=20)["error"]["type"] == "TypeError"
    (remote,) = (each for each in api.read("/workers")["items"] if each["remote"])
    api.ask("POST", f"/workers/{remote['id']}/drain")
    assert node.wait() == 0
    (ours,) = api.read("/workers")["items"]
    assert "node" not in ours["queues"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_example_worker_stops_the_jobs_that_it_is_told_to(start_serve, connect, run):
    api = connect(start_serve(JOBSITE_LEASE="4"))
    env = {**os.environ, "JOBSITE_URL": api.url, "JOBSITE_TOKEN": api.token}
    node = run("node", ROOT / "examples/worker.mjs", env=env)
    (worker,) = eventually(lambda: api.read("/workers")["items"], what=lambda: node.output)
    cancelled, put_back = (api.enqueue(600, task="clock.sleep") for _ in range(2))
    slow = api.enqueue(600, task="clock.sleep", timeout=0.1)
    assert api.read(f"/jobs/{api.enqueue(0, task='clock.sleep')}", wait=20)["result"] == "awake"
    api.ask("POST", f"/jobs/{cancelled}/cancel")
    assert api.read(f"/jobs/{cancelled}", wait=20)["state"] == "cancelled"
    assert api.read(f"/jobs/{slow}", wait=20)["error"]["kind"] == "timeout"
    api.ask("POST", f"/workers/{worker['id']}/stop")
    # It exits only once all three have really stopped.
    assert node.wait() == 0
    assert api.state(put_back) == "queued"


def test_waiting_claims_are_woken_and_share_the_jobs(api, redis_server):
    with ThreadPoolExecutor(8) as pool:
        claims = [pool.submit(api.claim, worker=f"w{n}", limit=1, wait=25) for n in range(8)]
        eventually(lambda: waiting_workers(api) == 8)
        # One for the claims, and at most one for the duties.
        assert 1 <= len(redis_server.client.client_list("pubsub")) <= 2
        started = time.monotonic()
        receipts = api.ask("POST", "/jobs/batch", {"jobs": [{"task": "resize"}] * 8})["items"]
        claimed = [job["id"] for claim in claims for job in claim.result()]
    assert time.monotonic() - started < 1.5, "they were not woken, but polled"
    assert sorted(claimed) == sorted(each["id"] for each in receipts)


def test_a_claim_whose_worker_hangs_up_takes_no_job(api):
    with pytest.raises(httpx.ReadTimeout):
        api.post("/claims", json={"worker": "gone", "queues": ["images"], "wait": 30}, timeout=0.3)
    job_id = api.enqueue()
    assert [(job["id"], job["attempt"]) for job in api.claim(wait=10)] == [(job_id, 1)]


def test_repeating_a_claim_or_an_outcome_changes_nothing(api):
    api.register(retries=1, backoff=600)
    first, second = api.enqueue(), api.enqueue()
    wish, key = {"worker": "w", "queues": ["images"]}, {"Idempotency-Key": "1"}
    claim, again = (api.ask("POST", "/claims", wish, headers=key) for _ in range(2))
    assert claim == again
    assert api.state(second) == "queued"
    for _ in range(2):
        assert api.finish(*claim["items"], error={"message": "no"}) == []
    job = api.read(f"/jobs/{first}")
    assert (job["state"], len(job["history"])) == ("scheduled", 1)


def test_failures_follow_the_retry_rules_and_a_snooze_costs_nothing(api):
    api.register(retries=1, backoff=0.01)
    job_id = api.enqueue()
    api.finish(*api.claim(), snooze=0.01)
    for attempt in (1, 2):
        (job,) = api.claim(wait=10)
        assert job["attempt"] == attempt
        api.finish(job, error={"message": "no", "kind": "bad-image"})
    job = api.read(f"/jobs/{job_id}")
    assert (job["state"], job["error"]["kind"]) == ("failure", "bad-image")


def test_a_worker_can_call_a_failure_final(api):
    api.register(retries=5)
    job_id = api.enqueue()
    api.finish(*api.claim(), error={"message": "no", "retry": False})
    assert api.read(f"/jobs/{job_id}")["state"] == "failure"


def test_a_backoff_is_taken_as_it_is_shown(api):
    backoff = {"delay": 600, "factor": 3, "limit": 7200, "jitter": 0}
    api.register(retries=1, backoff=backoff)
    assert api.read("/tasks")["items"][0]["backoff"] == backoff
    job_id = api.enqueue(backoff={**backoff, "delay": 0.01})
    api.finish(*api.claim(), error={"message": "no"})
    assert [job["id"] for job in api.claim(wait=20)] == [job_id]


def test_a_heartbeat_logs_and_tells_of_cancellation_and_timeout(api):
    cancelled, slow = api.enqueue(), api.enqueue(timeout=0.001)
    first, second = api.claim()
    assert api.beat(first, progress=0.5, updates=[{"status": "half", "data": {"n": 1}}]) == []
    assert api.read(f"/jobs/{cancelled}")["progress"] == 0.5
    log = api.read(f"/jobs/{cancelled}/updates")
    assert [(each["status"], each["data"]) for each in log["items"]] == [("half", {"n": 1})]
    api.ask("POST", f"/jobs/{cancelled}/cancel")
    assert api.beat(first, second) == ["cancelled", "timeout"]
    api.finish(first, second, stopped=True, updates=[{"status": "stopping"}])
    assert api.state(cancelled) == "cancelled"
    assert api.read(f"/jobs/{slow}")["error"]["kind"] == "timeout"
    later = api.read(f"/jobs/{cancelled}/updates", cursor=log["resume"])["items"]
    assert [each["status"] for each in later] == ["stopping"]


def test_a_heartbeat_keeps_the_lease_and_silence_loses_it(start_serve, connect):
    api = connect(start_serve(JOBSITE_LEASE="1"))
    api.register()
    api.enqueue(), api.enqueue()
    (kept,), (lost,) = api.claim(limit=1), api.claim(limit=1)

    def taken_over():
        assert api.beat(kept) == []
        return api.claim(worker="w2", wait=0.1)

    (job,) = eventually(taken_over)
    assert (job["id"], job["attempt"]) == (lost["id"], 2)
    assert api.beat(lost) == ["lost"]
    assert api.finish(lost, kept, result="late") == [lost["id"]]
    assert api.finish(lost, error={"message": "late"}) == [lost["id"]]
    assert api.finish(job, result="right") == []
    done = api.read(f"/jobs/{job['id']}")
    assert (done["result"], done["history"][0]["outcome"]) == ("right", "lost")


def test_heartbeats_do_not_keep_a_job_that_had_to_stop(start_serve, connect):
    api = connect(start_serve(JOBSITE_LEASE="2"))
    api.register()
    ids = [api.enqueue(), api.enqueue(timeout=0.001), api.enqueue()]
    cancelled, slow, innocent = api.claim()
    api.ask("POST", f"/jobs/{ids[0]}/cancel")
    assert api.beat(cancelled, slow, innocent) == ["cancelled", "timeout"]
    # The three share a lease, so that the worker need not even name a job to keep it.
    eventually(lambda: api.beat(cancelled, innocent) == ["lost"])
    assert api.finish(cancelled, slow, innocent, result="late") == ids[:2]
    assert list(map(api.state, ids)) == ["cancelled", "failure", "success"]
    assert api.read(f"/jobs/{ids[1]}")["error"]["kind"] == "timeout"


def test_a_token_that_stands_for_any_attempt_is_refused(api):
    api.enqueue()
    (job,) = api.claim()
    forged = {"id": job["id"], "token": job["token"].rpartition("/")[0] + "/0"}
    assert api.ask("POST", "/outcomes", {"jobs": [forged]}, 422)["field"] == "jobs[0].token"
    assert api.state(job["id"]) == "running"


def test_a_job_of_another_task_is_put_back(api):
    api.register("crop")
    other, wanted = api.enqueue(task="crop"), api.enqueue()
    assert [job["id"] for job in api.claim(tasks=["resize"], limit=1)] == [wanted]
    assert api.read(f"/jobs/{other}")["attempts"] == 0


def test_a_result_that_cannot_be_stored_is_a_failure(api):
    job_id, nested = api.enqueue(), []
    for _ in range(101):
        nested = [nested]
    api.finish(*api.claim(), result=nested)
    assert api.read(f"/jobs/{job_id}")["error"]["kind"] == "bad-result"


def test_a_server_that_stops_tells_waiting_claims_to_come_again(start_serve, connect):
    server = start_serve()
    api, wish = connect(server), {"worker": "w", "queues": ["images"], "wait": 60}
    with ThreadPoolExecutor() as pool:
        claim = pool.submit(api.ask, "POST", "/claims", wish, 503)
        eventually(lambda: waiting_workers(api))
        assert server.stop() == 0
        claim.result()
    assert "Traceback" not in server.output


def test_a_worker_starts_and_works_on_a_store_that_is_full(start_serve, own_server, connect):
    redis = own_server()
    api = connect(start_serve())
    api.register()
    job_id = api.enqueue()
    redis.client.config_set("maxmemory", 1)
    api.ask("POST", "/jobs", {"task": "resize"}, 503)
    api.register()
    (job,) = api.claim()
    assert api.beat(job) == api.finish(job) == []
    assert api.state(job_id) == "success"
