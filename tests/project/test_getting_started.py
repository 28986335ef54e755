"""docs/getting-started.md, block by block, as a reader would follow it."""

import contextlib
import csv
import os
import shlex
import sys
from collections import Counter
from pathlib import Path

import django
import httpx
import pytest

from queues import get_job
from queues.core.search import parse_search
from tests.reporting.servers import MailServer
from tests.support import manual
from tests.support.holding import counts, find_all
from tests.support.programs import ROOT, environment
from tests.support.waiting import eventually, free_port

PAGE = "docs/getting-started.md"


class Reader:
    """Goes through the page in order. It has Jobsite installed, so it skips the first block."""

    def __init__(self, run, folder):
        self._run, self._folder, self.port = run, folder, free_port()
        self.steps = [
            step
            for language, text in manual.blocks(PAGE)[1:]
            for step in (text.splitlines() if language == "sh" else [text])
        ]
        self._env = environment(
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            PYTHONPATH=ROOT,
            PYTHONUNBUFFERED=1,
            DJANGO_SUPERUSER_PASSWORD="a password",
        )

    def follow_to(self, words):
        """Up to and including the step that has these words. Returns its program, if it has one."""
        while True:
            step = self.steps.pop(0)
            program = self._take(step)
            if words in step:
                return program

    def _take(self, step):
        if manual.file_of(step):
            return manual.add_to_its_file(self._folder, step)
        command = shlex.split(step)
        command += {
            "createsuperuser": ["--noinput", "--username=ada", "--email=ada@example.com"],
            "runserver": ["--noreload", self.port],
        }.get(command[-1], [])
        program = self._run(*command, cwd=self._folder, env=self._env)
        if not step.endswith((" up", " runserver")):
            assert program.wait(60) == 0, program.output
        return program


@pytest.fixture
def mail():
    with contextlib.closing(MailServer()) as server:
        yield server


def mail_settings(port):
    if django.VERSION < (6, 1):
        return f"EMAIL_HOST, EMAIL_PORT = '127.0.0.1', {port}"
    backend = "django.core.mail.backends.smtp.EmailBackend"
    mailer = {"BACKEND": backend, "OPTIONS": {"host": "127.0.0.1", "port": port}}
    return f"MAILERS = {{'default': {mailer}}}"


def press_run_now(port):
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30) as browser:
        form = browser.get("/jobs/", follow_redirects=True)
        token = browser.cookies["csrftoken"]
        fields = {"username": "ada", "password": "a password", "csrfmiddlewaretoken": token}
        browser.post(form.url, data=fields)
        assert "Run now" in browser.get("/jobs/reports/Imports/").text
        headers = {"X-CSRFToken": browser.cookies["csrftoken"]}
        browser.post("/jobs/reports/Imports/run/", headers=headers).raise_for_status()


def test_the_import_fails_in_part_is_retried_and_is_reported(run, configure, tmp_path, mail):
    reader = Reader(run, tmp_path)
    reader.follow_to("createsuperuser")
    manual.add_to_its_file(tmp_path, f"# shop/settings.py\n{mail_settings(mail.port)}")
    up = reader.follow_to("manage.py up")
    up.expect("is ready", timeout=90)
    reader.follow_to("runserver").expect("Quit the server")
    store = configure(home=tmp_path / ".jobsite")

    def has(**expected):
        eventually(lambda: counts(store, "imports") == expected, 120, lambda: up.output)

    reader.follow_to("jobs enqueue")
    has(success=1 + 192, failure=8, scheduled=1)

    reader.follow_to("def read_price")
    up.expect("reloading")
    reader.follow_to("jobs retry")
    has(success=1 + 200 + 1)
    (counting,) = find_all(store, parse_search("task:count_products"))
    assert get_job(counting.id).result == 200_000
    assert not reader.steps

    press_run_now(reader.port)

    def reported_rows():
        # Two mails, if the night's own run came in between.
        files = [each.get_content() for sent in mail.messages for each in sent.iter_attachments()]
        rows = [row for text in files for row in csv.DictReader(text.splitlines())]
        return len(rows) >= 208 and rows

    rows = eventually(reported_rows)
    assert Counter(row["State"] for row in rows) == {"success": 200, "failure": 8}
    assert "Row 25000 has the price '$0.50'." in [row["Error"] for row in rows]
    assert mail.recipients[0] == ["buyer@example.com"]
