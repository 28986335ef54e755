"""Reading the arguments that several verbs have."""

import re
from argparse import Namespace
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.utils import timezone

from queues.core import limits
from queues.core.errors import InvalidInput
from queues.core.query import JobQuery
from queues.core.search import parse_search

DURATION = "seconds, or a duration such as 90s, 10m, 2h or 1d"
WHEN = "a delay such as 90s, 10m, 2h or 1d, or a time such as 2027-01-31T14:30"
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(s|(?:sec|second|min|minute|hour|day)s?|m|h|d)?")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def read_search(options: Namespace) -> tuple[JobQuery, str]:
    """The query, and the query in words."""
    search = " ".join(options.search).strip()
    return parse_search(search, timezone.get_current_timezone()), search


def read_duration(text: str) -> timedelta:
    found = _DURATION.fullmatch(_tidy(text))
    if not found:
        raise InvalidInput(f"{text!r:.60} is not {DURATION}.")
    seconds = float(found[1]) * _UNITS[(found[2] or "s")[0]]
    if seconds > limits.DELAY_YEARS * 365 * _UNITS["d"]:
        raise InvalidInput(f"A duration can be at most {limits.DELAY_YEARS} years.")
    return timedelta(seconds=seconds)


def read_when(text: str) -> datetime | timedelta:
    """A time without an offset is in the project's time zone."""
    delay = _DURATION.fullmatch(_tidy(text).removeprefix("in ").removeprefix("+").strip())
    # A bare number could also be a date or a year.
    if delay and delay[2]:
        return read_duration(delay[0])
    try:
        moment = datetime.fromisoformat(_tidy(text).upper())
    except ValueError:
        raise InvalidInput(f"{text!r:.60} is not {WHEN}.") from None
    return moment if moment.tzinfo else timezone.make_aware(moment)


def read_arguments(options: Namespace) -> tuple[list[Any] | None, dict[str, Any] | None]:
    """--args and --kwargs."""
    args, kwargs = options.json_args, options.json_kwargs
    return (
        None if args is None else read_json("--args", args, list[Any]),
        None if kwargs is None else read_json("--kwargs", kwargs, dict[str, Any]),
    )


def read_json(name: str, text: str, type: Any) -> Any:
    try:
        return msgspec.json.decode(text, type=type)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{name} cannot be read: {error}.") from None


def _tidy(text: str) -> str:
    return " ".join(text.lower().split())
