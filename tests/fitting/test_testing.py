import sys
from datetime import timedelta
from unittest import mock

import pytest
from django.contrib.auth.models import User
from django.db import transaction
from django.test import TestCase, override_settings

from queues import JobFailed, JobNotFound, get_job
from queues.store import get_store, registry
from queues.testing import Jobs, JobsMixin
from tests.fitting import tasks
from tests.support.programs import ROOT, environment, is_running
from tests.support.tasks import echo


def test_assertions_go_by_name_and_say_what_is_waiting(jobs):
    jobs.assert_not_enqueued()
    first, second = tasks.rename.enqueue(1, name="a"), tasks.rename.enqueue(user_id=2)
    echo.using(run_after=timedelta(days=1)).enqueue([1, {"a": 2}])
    assert [job.id for job in jobs.enqueued(tasks.rename)] == [first.id, second.id]
    assert jobs.assert_enqueued(tasks.rename, 1, "a").id == first.id
    assert jobs.assert_enqueued(tasks.rename.name, 2).id == second.id
    assert jobs.assert_enqueued(echo, value=(1, {"a": mock.ANY})).state == "scheduled"
    jobs.assert_not_enqueued(tasks.rename, 2, name="a")
    with pytest.raises(AssertionError, match=r"(?s)rename\(3\), found 0.*rename\(1, name='a'\)"):
        jobs.assert_enqueued(tasks.rename, 3)
    with pytest.raises(AssertionError, match="found 2"):
        jobs.assert_enqueued(tasks.rename)
    with pytest.raises(AssertionError, match="no job of any task, found 3"):
        jobs.assert_not_enqueued()
    with pytest.raises(LookupError):
        jobs.assert_not_enqueued("misspelt")


def test_perform_makes_one_attempt_at_one_job(jobs):
    ahead, job = echo.enqueue(), tasks.flaky.enqueue(2)
    with pytest.raises(KeyError):
        jobs.perform(job)
    assert (job.state, job.error.type) == ("scheduled", "KeyError")
    assert jobs.perform(job.id) == 2
    assert (ahead.refresh().state, ahead.attempts) == ("queued", 0)
    with pytest.raises(AssertionError, match="cannot run"):
        jobs.perform(job)
    with pytest.raises(JobFailed, match="is of type set"):
        jobs.perform(tasks.not_json.enqueue())


def test_drain_runs_what_follows_and_skips_delays_in_order(jobs):
    last = echo.using(run_after=timedelta(days=2)).enqueue("last")
    later = echo.using(run_after=timedelta(days=1), queue_name="other").enqueue("later")
    dependant = echo.using(depends_on=later).enqueue("dependant")
    tasks.count_down.enqueue(3)
    assert [job.args for job in jobs.drain(scheduled=False)] == [[3], [2], [1], [0]]
    flaky = tasks.flaky.enqueue(3)
    ran = jobs.drain()
    assert [job.id for job in ran] == [flaky.id, later.id, dependant.id, last.id]
    assert [job.result for job in ran] == [3, "later", "dependant", "last"]
    jobs.assert_not_enqueued()


def test_drain_keeps_to_the_queues_given_and_to_priorities(jobs):
    echo.using(queue_name="other").enqueue()
    for priority in (0, 5):
        echo.using(priority=priority).enqueue(priority)
    assert [job.result for job in jobs.drain("default")] == [5, 0]
    assert jobs.assert_enqueued(echo).queue_name == "other"


def test_drain_raises_a_final_failure_unless_told_not_to(jobs):
    failing = tasks.flaky.enqueue(9)
    blocked = echo.using(depends_on=failing).enqueue()
    with pytest.raises(KeyError, match="3"):
        jobs.drain()
    tasks.flaky.enqueue(9)
    assert [job.state for job in jobs.drain(raises=False)] == ["failure"]
    assert blocked.refresh().state == "scheduled"
    tasks.snooze_for_ever.enqueue()
    with pytest.raises(AssertionError, match="still coming after 20 attempts"):
        jobs.drain(limit=20)


def test_drain_gathers_batches_without_waiting(jobs):
    for value in ("a", "bad", "c", "d"):
        tasks.gather.enqueue(value)
        echo.enqueue()
    ran = [job for job in jobs.drain(raises=False) if job.task == tasks.gather.name]
    assert [job.result or job.error.kind for job in ran] == [3, "bad-one", 3, 1]


def test_the_projects_store_is_never_touched(store):
    with Jobs() as jobs, override_settings(JOBSITE={"REDIS_URL": store.settings.redis_url}):
        job = echo.enqueue()
        jobs.assert_enqueued(echo)
    assert get_store().settings == store.settings
    assert store.run(registry.queue_names()) == []
    with Jobs(), pytest.raises(JobNotFound):
        get_job(job.id)


@pytest.mark.django_db
def test_with_the_fixture_a_job_sees_the_tests_transaction(jobs):
    User.objects.create_user("ada")
    assert jobs.perform(tasks.count_users.enqueue()) == 1


class InsideTestCase(JobsMixin, TestCase):
    @classmethod
    def setUpTestData(cls):
        cls.user = User.objects.create_user("ada")
        tasks.rename.using(on_commit=False).enqueue(cls.user.id, "from the set-up")

    def setUp(self):
        self.jobs.assert_not_enqueued()

    def test_a_job_shares_the_tests_transaction_and_has_its_log(self):
        job = tasks.rename.enqueue(self.user.id, "grace")
        assert job.refresh().state == "queued"
        self.jobs.drain()
        assert User.objects.get().username == "grace"
        assert [update.status for update in job.updates] == ["renaming", "renamed"]

    def test_the_projects_own_transactions_still_hold_jobs_back(self):
        with transaction.atomic():
            job = echo.enqueue("committed")
            with transaction.atomic():
                echo.enqueue("rolled back within")
                transaction.set_rollback(True)
            self.jobs.assert_not_enqueued()
        assert job.refresh().state == "queued"
        with transaction.atomic():
            echo.enqueue("rolled back")
            transaction.set_rollback(True)
        with self.captureOnCommitCallbacks(execute=True), transaction.atomic():
            transaction.on_commit(lambda: echo.enqueue("by hand"))
        assert [job.result for job in self.jobs.drain()] == ["committed", "by hand"]

    async def test_in_a_coroutine(self):
        job = await tasks.count_users.aenqueue()
        assert await self.jobs.aperform(job) == 1
        await tasks.rename.aenqueue(self.user.id)
        assert [job.result for job in await self.jobs.adrain()] == [1]


def test_the_fixture_needs_no_django_settings_and_leaves_nothing_behind(run, tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "test_plain.py").write_text(
        "from queues.testing import server\n"
        "from tests.support.tasks import echo\n"
        "def test_it(jobs):\n"
        "    assert jobs.perform(echo.enqueue(5)) == 5\n"
        "    print('server', *(each.process.pid for each in server._servers.values()))\n"
    )
    env = environment(PYTHONPATH=ROOT, TMPDIR=tmp_path / "tmp")
    tests = run(sys.executable, "-m", "pytest", "-s", cwd=tmp_path, env=env)
    assert tests.wait() == 0, tests.output
    assert not is_running(int(tests.expect(r"server (\d+)")[1]))
    assert not list((tmp_path / "tmp").glob("jobsite-*"))
