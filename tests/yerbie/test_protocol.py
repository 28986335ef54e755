import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobsite import yerbie as yerbie_port
from jobsite.web import listen
from queues import InvalidInput, get_job, task
from queues.core import yerbie
from queues.core.search import parse_search
from queues.store import changing, get_store, listing
from queues.store.yerbie import keep_up
from tests.support import tasks
from tests.support.programs import environment
from tests.support.up import UP
from tests.support.waiting import eventually
from tests.yerbie.conftest import NOTHING, Client
from tests.yerbie.tasks import consume

JAVA_DATA = json.dumps(
    {"serializedJobData": json.dumps({"to": "a@example.com"}), "jobClass": "com.example.MailJob"}
)
NO_TOKEN = {"jobToken": None}


def find(search=""):
    store = get_store()
    query, masker = parse_search(search), store.settings.masker
    return store.run(listing.find_jobs(query, masker, limit=1000, by_time=True)).jobs


def test_a_job_comes_back_as_it_was_sent_and_is_finished_once(port):
    job = {"delaySeconds": 0, "jobData": JAVA_DATA, "queue": "mail", "jobToken": "T"}
    assert port.reserve() == NOTHING
    assert port.schedule("T", data=JAVA_DATA) == job
    assert port.finished("T") == NO_TOKEN
    assert port.reserve("other") == NOTHING
    assert port.reserve() == job
    assert port.reserve() == NOTHING
    assert port.finished("T") == {"jobToken": "T"}
    assert port.finished("T") == port.finished("unknown") == NO_TOKEN
    (stored,) = find()
    assert stored.queue_name == "yerbie:mail"
    assert yerbie.is_acknowledged(stored.record)
    assert stored.record.run_time == stored.record.changed_at - stored.record.started_at


def test_a_delayed_job_is_never_early_and_the_oldest_due_comes_first(port):
    start = time.monotonic()
    port.schedule("late", delaySeconds=1)
    port.schedule("missing")
    assert port.schedule("null", delaySeconds=None)["delaySeconds"] == 0
    assert port.schedule("negative", delaySeconds=-7)["delaySeconds"] == -7
    got = [port.reserve_when_due() for _ in range(4)]
    assert time.monotonic() - start >= 1
    pairs = [(job["jobToken"], repr(job["delaySeconds"])) for job in got]
    assert pairs == [("missing", "0"), ("null", "0"), ("negative", "-7"), ("late", "1")]


def test_a_token_is_refused_in_any_queue_while_its_job_is_unfinished(port):
    port.schedule("reserved")
    port.reserve()
    port.schedule("queued")
    port.schedule("delayed", delaySeconds=60)
    for token in ("reserved", "queued", "delayed"):
        for queue in ("mail", "other"):
            refusal = port.try_schedule(token, queue)
            message = f"Duplicate job token found for token {token}."
            assert (refusal.status, refusal.body) == (400, {"code": 400, "message": message})
    assert len(find()) == 3


def test_the_java_client_retries_by_finishing_and_scheduling_the_same_token(port):
    port.schedule("T-2", "other")
    for run in range(3):
        port.schedule("T", data=f"run {run}", delaySeconds=0.01 * run)
        assert port.reserve_when_due()["jobData"] == f"run {run}"
        assert port.finished("T") == {"jobToken": "T"}
    assert [job.payload.args for job in find("unique:T")] == [["run 2"], ["run 1"], ["run 0"]]


def test_only_a_job_that_is_still_delayed_is_deleted(port):
    port.schedule("reserved")
    port.reserve()
    port.schedule("queued")
    port.schedule("due", delaySeconds=0.000001)
    port.schedule("delayed", delaySeconds=60)
    for token in ("reserved", "queued", "due", "unknown"):
        assert port.delete(token) == NO_TOKEN
    assert port.finished("delayed") == NO_TOKEN
    assert port.delete("delayed") == {"jobToken": "delayed"}
    assert port.delete("delayed") == NO_TOKEN
    assert [job.record.extra.unique for job in find("state:cancelled")] == ["delayed"]
    port.schedule("delayed")
    assert [port.reserve()["jobToken"] for _ in range(3)] == ["queued", "due", "delayed"]


def test_an_unfinished_job_goes_to_the_back_and_is_lost_after_five_deliveries(port, configure):
    assert get_store().settings.yerbie_lease == 10
    store = configure(yerbie_lease=0.3)
    port.schedule("T")
    port.schedule("behind")
    assert port.reserve()["jobToken"] == "T"
    eventually(lambda: store.run(keep_up(store.settings)) or not find("state:running"))
    assert port.finished("T") == NO_TOKEN
    assert port.reserve()["jobToken"] == "behind"
    port.finished("behind")
    store = configure(yerbie_lease=0.02)
    assert [port.reserve_when_due()["jobToken"] for _ in range(4)] == ["T"] * 4
    (lost,) = eventually(lambda: store.run(keep_up(store.settings)) or find("kind:lost"))
    assert (lost.record.attempts, port.reserve()) == (5, NOTHING)

    assert store.run(
        changing.change_jobs(changing.Change("retry"), [(lost.queue_name, lost.key)])
    ).changed
    assert port.reserve()["jobToken"] == "T"


def test_the_port_reaches_no_other_queue(port):
    job = tasks.echo.using(queue_name="mail", run_after=None).enqueue()
    later = tasks.echo.using(run_after=job.enqueued_at.replace(year=2100)).enqueue()
    assert port.reserve("mail") == NOTHING
    assert port.delete(later.id) == NO_TOKEN
    assert (job.refresh().state, later.refresh().state) == ("queued", "scheduled")


def test_health_and_ping(port):
    assert port.request("/admin/healthcheck", method="GET").status == 200
    assert port.request("/admin/ping", method="GET").body == b"pong\n"


@settings(max_examples=60)
@given(st.text(min_size=1, max_size=200), st.text(min_size=1), st.text(), st.integers(-(2**53), 0))
def test_any_names_and_data_come_back_untouched(port, queue, token, data, delay):
    job = {"delaySeconds": delay, "jobData": data, "queue": queue, "jobToken": token}
    assert port.schedule(token, queue, data, delaySeconds=delay) == job
    assert port.reserve(queue + " ") == NOTHING
    assert port.reserve(queue) == job
    assert port.finished(token) == {"jobToken": token}


def test_concurrent_callers_each_get_their_own_answer(port):
    with ThreadPoolExecutor(16) as pool:
        statuses = pool.map(lambda n: port.try_schedule(f"T{n // 2}").status, range(200))
        assert sorted(statuses) == [200] * 100 + [400] * 100
        tokens = [job["jobToken"] for job in pool.map(port.reserve, ["mail"] * 120)]
        reserved = sorted(filter(None, tokens))
        assert reserved == sorted(f"T{n}" for n in range(100))
        answers = pool.map(port.finished, sorted(reserved * 2))
        assert sorted(filter(None, (each["jobToken"] for each in answers))) == reserved


def test_large_jobs_do_not_make_a_queue_look_empty(port):
    data = "x" * 4_200_000
    for number in range(6):
        port.schedule(f"T{number}", data=data)
    with ThreadPoolExecutor(6) as pool:
        assert all(job["jobData"] == data for job in pool.map(port.reserve, ["mail"] * 6))


def test_a_request_that_offers_http2_as_java_does_keeps_its_body(port):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "HTTP2-Settings": "AA", "Upgrade": "h2c"}
    Client(port.port, offer).schedule("T")
    assert port.reserve()["jobToken"] == "T"


def test_a_task_on_the_queue_consumes_it_and_other_workers_leave_it(port, configure, start_worker):
    store = configure(yerbie_lease=0.01)
    port.schedule("let go", data="plain")
    port.reserve()
    port.schedule("java", data=JAVA_DATA)
    eventually(lambda: store.run(keep_up(store.settings)) or not find("state:running"))
    start_worker("--burst").wait()
    assert len(find("state:queued")) == 2
    worker = start_worker("--burst", "--import", "tests.yerbie.tasks")
    worker.wait()
    stored = {job.record.extra.unique: job for job in find("state:success")}
    assert not yerbie.is_acknowledged(stored["java"].record)
    java, let_go = (get_job(stored[token].id).result for token in ("java", "let go"))
    assert java["read"] == ["com.example.MailJob", {"to": "a@example.com"}]
    # In the runner itself: a client's lost delivery does not make a job run alone.
    assert let_go == {"read": "plain", "parent": worker.pid}


def test_python_can_enqueue_for_a_yerbie_client(port):
    job = consume.enqueue("from Python")
    reserved = port.reserve()
    assert reserved["jobData"] == "from Python"
    assert port.finished(reserved["jobToken"]) == {"jobToken": job.id}
    assert job.refresh().state == "success"


def test_a_yerbie_queue_has_one_task():
    with pytest.raises(InvalidInput, match=r"cannot take the jobs of yerbie:mail: .*consume does"):
        task(queue_name="yerbie:mail")(lambda data: None)


def test_up_opens_the_port(start_up):
    up = start_up("--import", "tests.yerbie.tasks")
    Client(int(up.expect(r"Yerbie: http://127\.0\.0\.1:(\d+)")[1])).schedule("T")
    eventually(lambda: find("state:success"))
    assert up.stop() == 0


def test_a_port_in_use_stops_up_only_if_it_was_asked_for(run, tmp_path, capsys):
    with listen("127.0.0.1", 0, "") as taken:
        number = taken.getsockname()[1]
        assert yerbie_port.listen_if_free("127.0.0.1", number) is None
        up = run(*UP, "--yerbie-port", number, cwd=tmp_path, env=environment())
        assert up.wait() == 1
    message = f"Port {number} is already in use. Choose another with --yerbie-port."
    assert message in up.output
    assert message in capsys.readouterr().out


def test_serve_opens_the_port_only_when_asked(start_serve):
    closed, opened = start_serve(), start_serve("--yerbie-port", "0")
    port = Client(int(opened.expect(r"Yerbie: http://127\.0\.0\.1:(\d+)")[1]))
    port.schedule("T")
    assert (closed.stop(), opened.stop()) == (0, 0)
    assert "Yerbie" not in closed.output
