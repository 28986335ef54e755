import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

from queues import get_job
from queues.core.masking import MASK
from tests.support import tasks
from tests.support.waiting import eventually


def failed_jobs(api, count, **error):
    api.ask(
        "POST", "/jobs/batch", {"jobs": [{"task": "resize", "args": [n]} for n in range(count)]}
    )
    jobs = api.claim(limit=500)
    api.finish(*jobs, error={"message": "too blurry", **error})
    return [job["id"] for job in jobs]


def finished(api, action):
    def read():
        found = api.read(f"/actions/{action['id']}")
        return found["status"] != "running" and found

    return eventually(read)


def test_a_python_task_is_enqueued_and_awaited(api, start_worker):
    start_worker()
    value = {"big": 2**70, "text": "é\0😀", "empty": [[], {}], "float": 0.1}
    job = api.ask("POST", "/jobs", {"task": tasks.echo.name, "args": [value]}, expect=201)
    done = api.read(f"/jobs/{job['id']}", wait=20)
    assert (done["state"], done["result"]) == ("success", value)
    assert get_job(job["id"]).args == [value]
    assert api.read("/workers")["items"][0]["queues"].count("images") == 0
    problem = api.ask("POST", "/jobs", {"task": tasks.echo.name, "kwargs": {"valeu": 1}}, 422)
    assert problem["field"] == "kwargs"
    assert "valeu" in problem["detail"]


def test_waiting_ends_with_the_job_or_with_the_time(api):
    job_id = api.enqueue()
    assert api.read(f"/jobs/{job_id}", wait=0.05)["state"] == "queued"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.read, f"/jobs/{job_id}", wait=25)
        api.finish(*api.claim(), error={"message": "no"})
        assert waiting.result(10)["error"]["message"] == "no"


def test_an_idempotency_key_stores_one_job_even_after_it_has_ended(api):
    def send(status):
        return api.ask(
            "POST", "/jobs", {"task": "resize"}, status, headers={"Idempotency-Key": "a"}
        )

    first = send(201)
    api.finish(*api.claim())
    again = send(200)
    assert (again["id"], again["is_duplicate"], again["state"]) == (first["id"], True, "success")
    batch = [{"task": "resize", "idempotency_key": key} for key in "abb"]
    receipts = api.ask("POST", "/jobs/batch", {"jobs": batch})["items"]
    assert [each["is_duplicate"] for each in receipts] == [True, False, True]
    assert [job["id"] for job in api.claim()] == [receipts[1]["id"]] == [receipts[2]["id"]]


def test_a_batch_that_is_sent_twice_runs_once_and_in_order(api):
    def send(numbers):
        body = {"jobs": [{"task": "resize", "args": [n]} for n in numbers]}
        return api.ask("POST", "/jobs/batch", body, headers={"Idempotency-Key": "k"})["items"]

    first, again = send(range(50)), send(range(50))
    assert [each["id"] for each in first] == [each["id"] for each in again]
    assert all(each["is_duplicate"] for each in again)
    send([50])
    assert [job["args"][0] for job in api.claim()] == list(range(51))


def test_unique_keys_priorities_delays_and_dependencies(api):
    first = api.enqueue(unique="k")
    assert api.enqueue(unique="k") == first
    follower, late = api.enqueue(depends_on=[first]), api.enqueue(delay=600)
    urgent = api.enqueue(priority=5)
    assert api.read(f"/jobs/{follower}/dependencies")["waits_for"] == [first]
    jobs = api.claim()
    assert [job["id"] for job in jobs] == [urgent, first]
    api.finish(*jobs)
    # No worker of ours runs, so the web process has to release it.
    assert [job["id"] for job in api.claim(wait=20)] == [follower]
    assert api.state(late) == "scheduled"


def test_lists_page_by_cursor_and_search_as_the_console_does(api):
    ids = failed_jobs(api, 25)
    api.enqueue()
    found, cursor = [], ""
    while cursor is not None:
        page = api.read("/jobs", q="state:failed", limit=10, cursor=cursor)
        found += [job["id"] for job in page["items"]]
        cursor = page["next"]
    assert sorted(found) == sorted(ids)
    assert api.read("/jobs/count", q="blurry") == {"count": 25, "next": None}
    assert api.read("/jobs/count", verb="cancel")["count"] == 1
    (group,) = api.read("/failures", q="queue:images")["items"]
    assert (group["count"], group["error"]["message"]) == (25, "too blurry")
    assert api.read("/jobs/count", q=f"group:{group['id']}")["count"] == 25


def test_acting_on_one_job(api):
    (job_id,) = failed_jobs(api, 1)
    path = f"/jobs/{job_id}"
    assert api.ask("POST", f"{path}/retry")["state"] == "queued"
    api.ask("POST", f"{path}/retry", expect=409)
    assert api.ask("POST", f"{path}/reschedule", {"delay": 60})["state"] == "scheduled"
    assert api.ask("POST", f"{path}/cancel")["state"] == "cancelled"
    assert api.ask("DELETE", path)["state"] == "deleted"
    assert api.ask("POST", f"{path}/restore")["state"] == "cancelled"
    api.ask("POST", f"{path}/purge", expect=204)
    api.ask("GET", path, expect=404)
    trail = api.read("/audit", limit=4)
    assert [each["verb"] for each in trail["items"]] == ["purge", "restore", "delete", "cancel"]
    assert api.read("/audit", cursor=trail["next"])["items"][0]["verb"] == "reschedule"


def test_a_reader_sees_masks_a_worker_real_values_and_an_edit_keeps_them(api, client_with):
    api.register(parameters=[{"name": "password"}, {"name": "size", "optional": True}])
    job_id = api.enqueue("hunter2-hunter2", kwargs={"size": 1})
    (job,) = api.claim()
    assert job["args"] == ["hunter2-hunter2"]
    told = "hunter2-hunter2 was refused"
    api.finish(job, error={"message": told}, updates=[{"status": told}])
    assert api.read(f"/jobs/{job_id}")["args"] == [MASK]
    for path in ("/jobs", f"/jobs/{job_id}/updates", "/failures", "/jobs/export"):
        assert "was refused" in api.get(path).text
        assert "hunter2" not in api.get(path).text
    assert client_with("operate").read(f"/jobs/{job_id}")["args"] is None
    api.ask("POST", f"/jobs/{job_id}/retry", {"kwargs": {"size": 2}})
    (job,) = api.claim()
    assert (job["args"], job["kwargs"]) == (["hunter2-hunter2"], {"size": 2})


def test_a_bulk_action_shows_its_progress_and_a_deletion_is_undone(api):
    ids = failed_jobs(api, 30)
    deletion = api.ask("POST", "/actions", {"verb": "delete", "q": "state:failure"}, 202)
    assert deletion["total"] == finished(api, deletion)["changed"] == 30
    assert finished(api, api.ask("POST", f"/actions/{deletion['id']}/undo"))["changed"] == 30
    retry, key = {"verb": "retry", "ids": ids[:3]}, {"Idempotency-Key": "r"}
    first, again = (api.ask("POST", "/actions", retry, headers=key) for _ in range(2))
    assert finished(api, first)["id"] == again["id"]
    assert {job["id"] for job in api.claim()} == set(ids[:3])


def test_exports(api, client_with):
    ids = failed_jobs(api, 3)
    lines = api.get("/jobs/export").text.splitlines()
    assert {json.loads(line)["id"] for line in lines} == set(ids)
    text = api.get("/jobs/export?format=csv").content.decode("utf-8-sig")
    assert {row["id"] for row in csv.DictReader(io.StringIO(text))} == set(ids)
    api.ask("GET", "/jobs/export?format=backup", expect=403)
    assert '"backup":{' in client_with("admin").get("/jobs/export?format=backup").text


def test_pauses_limits_and_figures(api):
    for _ in range(3):
        api.enqueue()
    assert api.ask("POST", "/queues/images/pause", {"reason": "why"})["pause"]["reason"] == "why"
    assert api.claim() == []
    api.ask("POST", "/queues/images/resume")
    assert api.ask("PUT", "/queues/images/limits", {"concurrency": 2})["limits"]["concurrency"] == 2
    jobs = api.claim()
    assert (len(jobs), api.claim(worker="w2")) == (2, [])
    api.finish(*jobs, run_time=2)
    assert api.read("/queues")["items"][0]["counts"]["success"] == 2
    assert sum(each["success"] for each in api.read("/queues/images/history")["items"]) == 2
    (figures,) = api.read("/queues/images/tasks")["items"]
    assert 1.4 < figures["run"]["p50"] < 2.9


def test_a_schedule_ticks_with_only_a_web_process_running(api):
    path, body = "/schedules/a/b c", {"task": "resize", "kwargs": {"token": "s3cret"}, "every": 1}
    shown = api.ask("PUT", path, body)
    assert shown["kwargs"] == {"token": MASK}
    api.ask("PUT", path, {**body, "kwargs": shown["kwargs"]})
    assert api.claim(wait=20)[0]["kwargs"] == {"token": "s3cret"}
    assert api.ask("PATCH", path, {"paused": True})["status"] == "paused"
    run = api.ask("POST", "/schedule-runs", {"name": "a/b c"})
    assert api.read("/schedules")["items"][0]["recent_jobs"][0] == run["id"]
    api.ask("DELETE", path)
    api.ask("GET", path, expect=404)
    upcoming = api.read("/schedule-preview", cron="@daily", timezone="asia/tokyo")["upcoming"]
    assert [each[10:] for each in upcoming] == ["T15:00:00Z"] * 5


def test_an_administrator_manages_tokens(client_with):
    admin = client_with("admin")
    made = admin.ask("POST", "/tokens", {"name": "ci", "scopes": ["read"], "queues": ["mail"]})
    bearer = {"Authorization": f"Bearer {made['token']}"}
    admin.ask("GET", "/jobs", headers=bearer)
    assert made["token"] not in admin.get("/tokens").text
    admin.ask("DELETE", f"/tokens/{made['id']}")
    admin.ask("GET", "/jobs", expect=401, headers=bearer)


def test_an_empty_queue_can_be_removed(api):
    job_id = api.enqueue(1)
    assert "has jobs" in api.ask("DELETE", "/queues/images", expect=422)["detail"]
    api.ask("POST", f"/jobs/{job_id}/purge")
    api.ask("DELETE", "/queues/images")
    api.ask("GET", "/queues/images", expect=404)
    assert api.read("/queues")["items"] == []
