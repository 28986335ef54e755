"""Keeps the demo away from the user's own data."""

import contextlib
import os
import signal
import sys
import tempfile
from collections.abc import Iterator

import django

HAS_DJANGO_TASKS = django.VERSION >= (6,)
TASKS = ["jobsite.demo.tasks", *(["jobsite.demo.django_tasks"] if HAS_DJANGO_TASKS else [])]
# Low, so that the history has the figures of a busy week and still starts in seconds.
_SUCCESSES_KEPT = 2000

_entered = False


def is_entered() -> bool:
    return _entered


@contextlib.contextmanager
def enter() -> Iterator[None]:
    """Point this process and its children at a new folder, which is removed afterwards."""
    global _entered
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory(prefix="jobsite-demo-") as home:
        for name in list(os.environ):
            if name.startswith("JOBSITE_") or name == "DATABASE_URL":
                del os.environ[name]
        os.environ.update(
            DJANGO_SETTINGS_MODULE="jobsite.settings",
            JOBSITE_HOME=home,
            JOBSITE_KEEP_FINISHED_COUNT=str(_SUCCESSES_KEPT),
            JOBSITE_SHUTDOWN_GRACE="1",
        )
        _entered = True
        yield
