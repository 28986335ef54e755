"""The samples of docs/command-line.md."""

import contextlib
import pty
import re
import subprocess

from queues import get_job, task
from queues.core import failures
from queues.management.commands.jobs import Command
from tests.support.holding import Holder
from tests.support.programs import ROOT
from tests.support.samples import blocks, enqueue_as, pointed_at, shell_environment
from tests.support.servers import RedisServer

FIRST, MOVING = blocks("command-line.md", "sh")


@task(queue_name="payments")
def charge(customer_id: int):
    return "paid"


@task
def send_receipt(order_id: int, to: str): ...


def shell(script, folder):
    """At a terminal, where the answer to a question is yes."""
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(b"y\n")
        command, env = ["bash", "-eo", "pipefail", "-c", script], shell_environment()
        return subprocess.check_output(
            command, stdin=stdin, cwd=folder, env=env, text=True, timeout=60
        )


def test_the_first_commands(jobs, store, start_worker, tmp_path):
    failed = enqueue_as("payments.3yd5p35jhj95a5", charge, 4711)
    Holder(store, queue="payments").fail_all(failures.make_error("GatewayTimeout", "no answer"))
    start_worker("--import", __name__)
    output = shell(FIRST, tmp_path)
    for line in (f"{failed.id}  failure", "Retried 1 job.", '"paid"', "100 per 60 s", "Exported 2"):
        assert line in output
    (added,) = jobs("list", "state:scheduled", "--json").json["items"]
    assert added["kwargs"] == {"order_id": 17, "to": "customer-4711@example.com"}
    assert len((tmp_path / "backup.jsonl").read_text().splitlines()) == 2


def test_moving_to_another_store(store, transactional_db, configure, tmp_path):
    job = charge.enqueue(4711)
    with contextlib.closing(RedisServer(tmp_path)) as new:
        shell(pointed_at(MOVING, "redis://new.example.com", new.url), tmp_path)
        configure(redis_url=new.url)
        assert get_job(job.id).args == [4711]


def test_the_page_has_every_verb_and_option():
    page = (ROOT / "docs/command-line.md").read_text()
    (verbs,) = Command().create_parser("jobsite", "jobs")._subparsers._group_actions
    for verb, parser in verbs.choices.items():
        assert re.search(rf"`{verb}\b", page), verb
        for option in set(re.findall(r"--[a-z-]+", parser.format_help())) - {"--help"}:
            assert option in page, (verb, option)
