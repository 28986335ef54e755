import signal
from pathlib import Path

import django

from queues.core.query import JobQuery
from queues.core.search import parse_search
from queues.core.times import DAY
from queues.store import history, summaries
from tests.support.holding import find_all
from tests.support.programs import environment
from tests.support.up import LINK, UP
from tests.support.waiting import eventually


def test_the_demo_runs_a_shop_and_leaves_the_users_data_alone(
    run, configure, redis_server, tmp_path, tmp_path_factory
):
    scratch = tmp_path_factory.mktemp("t")
    (tmp_path / "tasks.py").write_text("open('imported', 'w')")
    redis_server.client.flushall()
    env = environment(
        TMPDIR=scratch,
        JOBSITE_HOME=tmp_path / "home",
        JOBSITE_REDIS_URL=redis_server.url,
        JOBSITE_IMPORTS="tasks",
        DATABASE_URL=f"sqlite:///{tmp_path}/own.sqlite3",
        DJANGO_SETTINGS_MODULE="tasks",
    )
    up = run(*UP, "--demo", cwd=tmp_path, env=env)
    up.expect(LINK, timeout=90)
    (home,) = Path(scratch).glob("jobsite-demo-*")
    store = configure(home=home)

    groups, _ = store.run(summaries.failure_groups(JobQuery(), [0, 2**53]))
    assert len(groups) >= 5
    assert all("tasks.py" in group.sample.traceback for group in groups)
    assert find_all(store, parse_search("state:failure customer_id:4711"))
    assert find_all(store, parse_search("state:scheduled"))
    counted = find_all(store, parse_search("task:update_stock"))
    assert counted
    assert all(job.record.extra.unique for job in counted)

    def figures_agree_with_jobs():
        for queue in store.run(summaries.summarize_queues()):
            days = store.run(history.queue_history(queue.name, "day", 9)).values()
            counted = [sum(day[state] for day in days) for state in ("success", "failure")]
            stored = queue.counts["success"] + queue.expired["success"], queue.counts["failure"]
            if counted != list(stored):
                return False
        return True

    eventually(figures_agree_with_jobs)
    hours = store.run(history.queue_history("payments", "hour", 6 * 24))
    assert all(figures["success"] for figures in list(hours.values())[:-1])
    assert max(hours) - min(hours) > 5 * DAY

    up.expect(r"success +(payments|mail|images)\.")
    assert find_all(store, parse_search("task:publish_product"))[0].record.extra.waits
    if django.VERSION >= (6,):
        eventually(lambda: find_all(store, parse_search("task:tell_of_restock state:success")))
    up.signal(signal.SIGINT)
    assert up.wait() == 0
    assert "Traceback" not in up.output
    assert not list(scratch.iterdir())
    assert [path.name for path in tmp_path.iterdir()] == ["tasks.py"]
    assert redis_server.client.dbsize() == 0


def test_an_abbreviated_option_does_not_start_the_demo_on_the_users_data(run, tmp_path):
    up = run(*UP, "--dem", cwd=tmp_path, env=environment())
    assert up.wait() == 1
    assert "jobsite up --demo" in up.output
    assert not list(tmp_path.iterdir())
