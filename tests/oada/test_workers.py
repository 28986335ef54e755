"""Services in real worker processes."""

import os
import sys

import pytest

from queues import JobFailed
from queues.oada import do_job
from tests.support.programs import JOBSITE, ROOT
from tests.support.waiting import eventually

WORKER = (*JOBSITE, "worker", "--import", "tests.oada.handlers")
GUARDED = """
from queues.oada import Service

if __name__ == "__main__":
    service = Service("mailer")
    service.on("double")(lambda job, context: {"n": 2 * job.config["n"]})
    service.run()
"""
UNGUARDED = "from tests.oada.handlers import service\nservice.run()\n"


def test_a_burst_takes_the_links_in_and_files_them_before_it_exits(local_tree, run):
    keys = {local_tree.post("double", n=n) for n in range(30)}
    worker = run(*WORKER, "--burst", env={**os.environ, "OADA_JOBS_LOGGING": "debug"})
    assert worker.wait() == 0
    assert (local_tree.listed("success"), local_tree.pending()) == (keys, set())
    assert local_tree.statuses(keys.pop()) == ["started", "doubling", "in detail", "success"]


def test_a_worker_of_other_queues_leaves_the_service_watched(local_tree, run):
    key = local_tree.post("double", n=1)
    run(*WORKER, "default").expect("is ready")
    assert local_tree.job(key, "queued").record.extra.origin.watched


@pytest.mark.parametrize(("script", "is_supervised"), [(UNGUARDED, True), (GUARDED, False)])
def test_run_makes_a_script_the_worker(local_tree, run, tmp_path, script, is_supervised):
    (tmp_path / "mailer.py").write_text(script)
    env = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}
    program = run(sys.executable, "mailer.py", cwd=tmp_path, env={**env, "PYTHONPATH": str(ROOT)})
    assert local_tree.do("double", n=4)["result"] == {"n": 8}
    assert ("run in this process" not in program.output) == is_supervised
    if is_supervised:
        with pytest.raises(JobFailed, match="past its timeout"):
            local_tree.do("hang")
    assert program.stop() == 0


def test_the_example(store, run):
    service = run(sys.executable, "examples/oada_service.py")
    service.expect("is ready")
    run(sys.executable, "examples/oada_service.py", "ada@example.com").expect("'sent': True")
    with pytest.raises(JobFailed, match="not an address"):
        do_job({"service": "mailer", "type": "email", "config": {"to": "ada"}}, timeout=20)


def test_another_process_takes_over_when_the_bridge_dies(local_tree, run, tmp_path):
    tree, gate, runs = local_tree, tmp_path / "gate", tmp_path / "runs"
    bridge = run(*JOBSITE, "worker", "default")
    first = tree.post("double", n=1, until=str(gate))
    tree.job(first, "queued")
    run(*WORKER, env={**os.environ, "RUNS": str(runs)})
    eventually(lambda: tree.statuses(first) == ["started", "doubling"])
    bridge.process.kill()
    gate.touch()
    second = tree.post("double", n=2)
    assert [tree.filed(key, "success")["result"]["n"] for key in (first, second)] == [2, 4]
    assert len(runs.read_text().split()) == 2
