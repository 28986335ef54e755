"""When a recurring job ticks. docs/scheduling.md states the rules for clock changes."""

import functools
import re
import zoneinfo
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Self

import msgspec
from cronsim import CronSim, CronSimError

from queues.core.errors import InvalidInput
from queues.core.times import (
    MINUTE,
    SECOND,
    check_seconds,
    to_datetime,
    to_instant,
)

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * SUN",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FULL_NAME = re.compile(
    r"\b((MON|TUES|WEDNES|THURS|FRI|SATUR|SUN)DAY|JANUARY|FEBRUARY|MARCH|APRIL|JUNE|JULY|AUGUST"
    r"|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER)\b"
)
_LONGEST_LINE = 500


class Recurrence(msgspec.Struct, frozen=True, omit_defaults=True):
    """A cron line in a time zone, or an interval in seconds. Make one with `checked`."""

    cron: str = ""
    timezone: str = "UTC"
    every: float = 0

    @classmethod
    def checked(
        cls,
        cron: str | None = None,
        every: float | timedelta | None = None,
        timezone: str | tzinfo | None = None,
    ) -> Self:
        if (cron is None) == (every is None):
            raise InvalidInput("A schedule takes either a cron line or an interval (every).")
        if cron is None:
            seconds = check_seconds("every", every)
            if seconds < 1:
                raise InvalidInput("every must be at least one second.")
            return cls(every=seconds)
        recurrence = cls(_check_line(cron), check_zone("UTC" if timezone is None else timezone))
        if recurrence.next_after(to_instant(datetime.now(UTC))) is None:
            raise InvalidInput(f"The cron line {cron!r} names no day in the next 50 years.")
        return recurrence

    def __str__(self) -> str:
        if self.every:
            units = ((86400, "d"), (3600, "h"), (60, "min"))
            size, name = next((unit for unit in units if not self.every % unit[0]), (1, "s"))
            return f"Every {self.every / size:g} {name}"
        return f"{CronSim(self.cron, datetime.now(UTC)).explain()} ({self.timezone})"

    def next_after(self, instant: int) -> int | None:
        """The first tick later than `instant`, if there is one."""
        if self.every:
            # Counted from 1970, so that every process agrees, and `every=1 h` is on the hour.
            step = round(self.every * SECOND)
            return (instant // step + 1) * step
        # cronsim follows clock changes only with five fields, so the seconds are added here.
        minutes, seconds = _split(self.cron)
        start = self.local_time(instant - MINUTE)
        for minute in CronSim(minutes, start):
            # In a repeated hour it can also offer minutes that are past.
            ticks = (to_instant(minute) + second * SECOND for second in seconds)
            if tick := next((tick for tick in ticks if tick > instant), None):
                return tick
        return None

    def local_time(self, instant: int) -> datetime:
        return to_datetime(instant).astimezone(zoneinfo.ZoneInfo(self.timezone))

    def upcoming(self, after: int, count: int = 5) -> list[int]:
        ticks: list[int] = []
        while len(ticks) < count and (tick := self.next_after(ticks[-1] if ticks else after)):
            ticks.append(tick)
        return ticks


def check_zone(zone: str | tzinfo) -> str:
    """The zone's proper name, however it was typed."""
    typed = str(zone).strip().replace(" ", "_")
    if typed == "UTC":
        return typed
    if found := _zones_in_lower_case().get(typed.lower()):
        return found
    raise InvalidInput(
        f"{typed!r:.80} is not a time zone. Use a name such as Europe/Berlin or UTC."
    )


@functools.cache
def _zones_in_lower_case() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}


@functools.lru_cache(maxsize=4096)
def _split(line: str) -> tuple[str, list[int]]:
    return " ".join(line.split()[-5:]), sorted(CronSim(line, datetime.now(UTC)).seconds)


def _check_line(typed: object) -> str:
    if not isinstance(typed, str) or len(typed) > _LONGEST_LINE:
        raise InvalidInput(f"A cron line is a text of at most {_LONGEST_LINE} characters.")
    line = _NICKNAMES.get(typed.strip().lower(), typed)
    short = _FULL_NAME.sub(lambda name: name[0][:3], line.upper())
    fields = ["*" if field == "?" else field for field in short.split()]
    if len(fields) not in (5, 6):
        raise InvalidInput(
            f"The cron line {typed!r} needs five fields (minute, hour, day of month, month, day "
            f"of week), or six with seconds first, or to be one of {', '.join(_NICKNAMES)}."
        )
    try:
        CronSim(" ".join(fields), datetime.now(UTC))
    except (CronSimError, AssertionError, TypeError) as error:
        hint = " Ranges run upwards, so write FRI-MON as FRI,SAT,SUN,MON." if "-" in line else ""
        raise InvalidInput(
            f"The cron line {typed!r} is wrong: {str(error).lower() or 'bad step'}.{hint}"
        ) from None
    return " ".join(fields)
