"""The jobs that do more than nothing. Like NOOP, each returns the length of its argument."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from benchmarks.drivers import common
from benchmarks.drivers.common import NOOP, PROBE

SLEEP, ASLEEP, FAIL, LOGGING = (
    f"benchmark.tasks.{n}" for n in ("sleep", "asleep", "fail", "logging")
)
# Each driver declares these with its own system's feature, if it has one.
TIMED, FLAKY, QUERY = (f"benchmark.tasks.{n}" for n in ("timed", "flaky", "query"))
UPDATES, ISOLATED, BATCHED = (f"benchmark.tasks.{n}" for n in ("updates", "isolated", "batched"))

TIMEOUT, PAUSE = 30, 0.01
ERROR = "The gateway gave no answer."
LINE, LINES = "A line of the log", 3

_logger = logging.getLogger("benchmark")
_attempted: set[str] = set()


def sleep(text: str) -> int:
    time.sleep(PAUSE)
    return len(text)


async def asleep(text: str) -> int:
    await asyncio.sleep(PAUSE)
    return len(text)


def fail(text: str) -> int:
    raise ValueError(ERROR)


def flaky(text: str) -> int:
    """Fails the first time that this process sees the argument."""
    if text not in _attempted:
        _attempted.add(text)
        raise ValueError(ERROR)
    return len(text)


def use_logging(text: str) -> int:
    # Every worker lets warnings through.
    for _ in range(LINES):
        _logger.warning(LINE)
    return len(text)


def query(text: str) -> int:
    from django.apps import apps

    apps.get_model("auth", "Permission").objects.get(codename="view_user")
    return len(text)


# Those that need no option in any system.
PLAIN: dict[str, Callable[[str], Any]] = {
    NOOP: common.noop,
    PROBE: common.probe,
    SLEEP: sleep,
    FAIL: fail,
    LOGGING: use_logging,
}
