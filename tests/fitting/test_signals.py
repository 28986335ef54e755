import json

import pytest

from queues.signals import job_finished, job_started
from tests.support.tasks import fail, noted

BROKE = "ValueError('it broke')"


@pytest.fixture
def listening():
    from tests.fitting import listening

    # Its receivers are for the worker alone.
    for signal in (job_started, job_finished):
        for name in ("started", "finished", "raising", "exiting"):
            signal.disconnect(getattr(listening, name))
    listening.logging.getLogger("queues.jobs").handlers.clear()
    return listening


@pytest.fixture
def hear(store, start_worker, folder, monkeypatch):
    def hear():
        monkeypatch.setenv("LEDGER", folder)
        assert start_worker("--burst", "--import", "tests.fitting.listening").wait() == 0
        entries = [json.loads(line) for line in noted(folder)]
        return lambda job: [[entry[0], *entry[2:]] for entry in entries if entry[1] == job.id]

    return hear


def test_each_attempt_is_announced_once_whatever_receivers_do(listening, hear):
    kinds = (listening.plain, listening.coroutine, listening.isolated)
    pairs = [(task.enqueue(1), task.using(retries=1, backoff=0).enqueue("raise")) for task in kinds]
    in_time = listening.slow_to_announce.enqueue()
    heard = hear()
    for good, bad in pairs:
        assert heard(good) == [
            ["started", good.task, "running", [1]],
            ["finished", "success", 1, None, "None"],
        ]
        start = ["started", bad.task, "running", ["raise"]]
        assert heard(bad) == [
            start,
            ["logged", "WARNING", BROKE],
            ["finished", "scheduled", None, "ValueError", BROKE],
            start,
            ["logged", "ERROR", BROKE],
            ["finished", "failure", None, "ValueError", BROKE],
        ]
        assert (good.refresh().result, bad.refresh().error.message) == (1, "it broke")
        assert [update.status for update in bad.updates] == ["working"] * 2
    assert (in_time.refresh().result, in_time.attempts) == ("in time", 1)


def test_a_batch_announces_each_job_and_logs_its_exception_once(listening, hear):
    jobs = [listening.batch.enqueue("raise") for _ in range(2)]
    heard = hear()
    assert [[entry[0] for entry in heard(job)] for job in jobs] == [
        ["started", "logged", "finished"],
        ["started", "finished"],
    ]


def test_the_worker_prints_a_failure_once(store, start_worker):
    fail.enqueue(times=1)
    worker = start_worker("--burst")
    worker.wait()
    assert worker.output.count("it broke") == 1
