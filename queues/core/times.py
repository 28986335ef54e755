"""Instants and durations. The store counts both in whole microseconds."""

import math
from datetime import UTC, datetime, timedelta

from queues.core import limits
from queues.core.errors import InvalidInput

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LONGEST = timedelta(days=365.25 * limits.DELAY_YEARS)


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


def to_instant(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def check_seconds(name: str, value: object) -> float:
    """A duration given as seconds or as a timedelta, in seconds."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise InvalidInput(f"{name} must be seconds or a timedelta, not {value!r:.80}.")
    if not 0 <= seconds <= _LONGEST.total_seconds():
        raise InvalidInput(f"{name} must be between 0 and {limits.DELAY_YEARS} years: {value!r}.")
    return float(seconds)


def check_run_after(value: object, name: str = "run_after") -> tuple[int, int]:
    """`run_after` as (delay, instant). A job is due at the later of the two."""
    if isinstance(value, timedelta):
        return math.ceil(check_seconds(name, max(value, timedelta())) * SECOND), 0
    if not isinstance(value, datetime):
        raise InvalidInput(f"{name} must be a timedelta or an aware datetime, not {value!r:.80}.")
    if value.utcoffset() is None:
        raise InvalidInput(
            f"{name}={value.isoformat()} is a naive datetime, so it names no single instant. "
            "Give it a time zone, as in datetime.now(UTC), or pass a timedelta."
        )
    if value - datetime.now(UTC) > _LONGEST:
        raise InvalidInput(f"{name} must be within {limits.DELAY_YEARS} years from now.")
    return 0, max(to_instant(value), 0)


def describe_duration(seconds: float) -> str:
    """Such as `12 ms`, `1.5 s`, `4 min` or `3 d`."""
    for unit, name, below in (
        (0.001, "ms", 1),
        (1, "s", 90),
        (60, "min", 5400),
        (3600, "h", 172800),
    ):
        if seconds < below:
            amount = seconds / unit
            digits = f"{amount:.1f}".removesuffix(".0") if amount < 10 else f"{amount:.0f}"
            return "<0.1 ms" if seconds and digits == "0" else f"{digits} {name}"
    return f"{seconds / 86400:,.0f} d"
