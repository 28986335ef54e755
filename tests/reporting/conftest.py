import contextlib
import textwrap

import pytest

from queues.actions.actors import PERMISSIONS, Actor
from tests.reporting.servers import Endpoint, MailServer


@pytest.fixture
def endpoint():
    with contextlib.closing(Endpoint()) as server:
        yield server


@pytest.fixture
def mailbox(monkeypatch):
    """The mail server of the programs that the test starts."""
    with contextlib.closing(MailServer()) as server:
        monkeypatch.setenv("JOBSITE_EMAIL_URL", f"smtp://127.0.0.1:{server.port}")
        monkeypatch.setenv("JOBSITE_EMAIL_FROM", "jobs@example.com")
        yield server


@pytest.fixture
def start_declaring(store, start_worker, tmp_path, monkeypatch):
    """Starts a worker whose code has these lines."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def start(code, *arguments):
        (tmp_path / "declared.py").write_text("from queues import *\n" + textwrap.dedent(code))
        return start_worker("--import", "declared", *arguments)

    return start


@pytest.fixture
def admin(store, transactional_db):
    return Actor("admin", "cli", frozenset(PERMISSIONS))
