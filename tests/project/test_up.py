import contextlib
import os
import signal
import socket
import stat

import pytest

from queues import StoreUnavailable, enqueue_many, task
from queues.store import get_store
from tests.support import tasks
from tests.support.holding import counts
from tests.support.programs import children_of, descendants_of, environment, is_running
from tests.support.tasks import noted
from tests.support.up import UP
from tests.support.waiting import eventually


def test_ctrl_c_stops_everything_and_the_next_up_finds_every_job(start_up, tmp_path, folder):
    up = start_up()
    done = tasks.echo.enqueue("kept")
    done.wait(20)
    running = tasks.hold.enqueue(folder)
    eventually(lambda: noted(folder))
    processes = descendants_of(up.pid)
    os.killpg(up.pid, signal.SIGINT)
    up.expect("Stopping")
    os.killpg(up.pid, signal.SIGINT)
    assert up.wait() == 0
    assert not any(map(is_running, processes))
    assert "Traceback" not in up.output

    start_up("--no-worker")
    assert (done.refresh().result, running.refresh().state) == ("kept", "queued")
    home = tmp_path / ".jobsite"
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert (home / ".gitignore").read_text() == "*\n"


def test_a_second_up_on_the_same_data_says_so(start_up, run, tmp_path):
    first = start_up("--no-worker")
    second = run(*UP, cwd=tmp_path, env=environment())
    assert second.wait() == 1
    assert f"already running on {tmp_path}/.jobsite (process {first.pid})" in second.output
    assert tasks.echo.enqueue().refresh().state == "queued"


def test_a_taken_port_says_so(run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        up = run(*UP, "--port", port, cwd=tmp_path, env=environment())
        assert up.wait() == 1
    assert f"Port {port} is already in use. Choose another with --port." in up.output


def test_a_module_that_cannot_be_imported_stops_up(run, tmp_path):
    up = run(*UP, "--import", "missing", cwd=tmp_path, env=environment())
    assert up.wait() == 1
    assert "Cannot import missing" in up.output


def test_a_deep_folder_with_odd_characters_works(start_up, configure, tmp_path):
    for home in (tmp_path / ("deep" * 40), tmp_path.parent / "a %20?#é"):
        start_up("--no-worker", JOBSITE_HOME=home)
        configure(home=home)
        assert tasks.echo.enqueue().refresh().state == "queued"


def test_without_a_server_on_the_path_one_is_fetched(start_up, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    # As a fetch leaves it that was interrupted.
    (tmp_path / "cache/jobsite/valkey/lib").mkdir(parents=True)
    up = start_up(PATH=empty, XDG_CACHE_HOME=tmp_path / "cache")
    assert tasks.echo.enqueue(1).wait(20) == 1
    up.expect("Valkey.*on disk before it is answered")


def test_a_cache_that_cannot_be_written_is_named(run, tmp_path):
    (tmp_path / "file").touch()
    env = environment(PATH=tmp_path, XDG_CACHE_HOME=tmp_path / "file")
    up = run(*UP, cwd=tmp_path, env=env)
    assert up.wait() == 1
    assert "Install valkey-server or redis-server" in up.output
    assert "Traceback" not in up.output


@pytest.mark.parametrize("victim", ["runner", "supervisor", "store", "up"])
def test_kill_9_in_the_middle_of_10000_jobs_loses_none(start_up, folder, victim):
    up = start_up(JOBSITE_LEASE=3)
    up.expect("is ready")
    (supervisor,) = up.children("worker")
    (store,) = set(up.children()) - {supervisor}
    pids = {
        "runner": children_of(supervisor)[0],
        "supervisor": supervisor,
        "store": store,
        "up": up.pid,
    }
    kinds = (tasks.record, tasks.arecord)
    enqueue_many(kinds[n % 2].prepare(folder, n, 0.001) for n in range(10_000))
    eventually(lambda: len(noted(folder)) > 2000)
    os.kill(pids[victim], signal.SIGKILL)
    assert len(set(noted(folder))) < 10_000
    if victim == "up":
        up.wait()
        start_up(JOBSITE_LEASE=3)

    def all_done():
        with contextlib.suppress(StoreUnavailable):
            return counts(get_store()) == {"success": 10_000}
        return False

    eventually(all_done, timeout=60)
    assert set(map(int, noted(folder))) == set(range(10_000))


EDITED = """
import pathlib, time
from queues import task

@task(name="edited.version")
def version(until=None):
    while until and not pathlib.Path(until).exists():
        time.sleep(0.01)
    return {version}
"""


def test_an_edit_reaches_the_next_job_and_spares_a_running_one(start_up, tmp_path):
    source, gate = tmp_path / "tasks.py", tmp_path / "gate"
    version = task(name="edited.version")(lambda until=None: None)
    source.write_text(EDITED.format(version=1))
    up = start_up()
    running = version.enqueue(str(gate))
    eventually(lambda: running.refresh().state == "running")

    source.write_text("def (")
    up.expect(r"(?s)tasks.py has changed.*SyntaxError")
    source.write_text(EDITED.format(version=22))
    assert version.enqueue().wait(20) == 22
    gate.touch()
    assert (running.wait(20), running.attempts) == (1, 1)


def test_a_file_of_tasks_that_is_written_later_is_found(start_up, tmp_path):
    start_up().expect("is ready")
    (tmp_path / "tasks.py").write_text("from queues import task\n@task\ndef late(): return 1")
    assert task(name="tasks.late")(lambda: None).enqueue().wait(60) == 1


def test_the_terminal_does_not_show_a_secret_that_an_error_repeats(start_up, tmp_path):
    (tmp_path / "tasks.py").write_text(
        "from queues import task\n@task\ndef log_in(password): raise ValueError(password)"
    )
    up = start_up()
    task(name="tasks.log_in")(lambda password: None).enqueue("open-sesame")
    up.expect("ValueError: ••••••")
