"""What the verbs share of their arguments."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Protocol

from django.utils import timezone

from queues.core import limits
from queues.core.errors import InvalidInput
from queues.core.query import JobQuery
from queues.core.search import parse_search
from queues.management.jobs.terminal import Terminal

Verb = Callable[[Namespace, Terminal], None]

WHEN = "a delay such as 90s, 10m, 2h or 1d, or a time such as 2027-01-31T14:30"
_DELAY = re.compile(r"(?:in |\+)? *(\d+(?:\.\d+)?) *(s|sec|second|m|min|minute|h|hour|d|day)s?")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class AddVerb(Protocol):
    def __call__(self, name: str, run: Verb, help: str) -> ArgumentParser: ...


def add_search(parser: ArgumentParser) -> None:
    parser.add_argument(
        "search",
        nargs="*",
        metavar="SEARCH",
        help="job ids, or as in the console: state:failure queue:mail customer_id:4711",
    )


def read_search(options: Namespace) -> tuple[JobQuery, str]:
    """The query, and the query in words."""
    search = " ".join(options.search).strip()
    return parse_search(search, timezone.get_current_timezone()), search


def read_when(text: str) -> datetime | timedelta:
    """A time without an offset is in the project's time zone."""
    text = " ".join(text.lower().split())
    if (delay := _DELAY.fullmatch(text)) and not text.endswith("ms"):
        seconds = float(delay[1]) * _UNITS[delay[2][0]]
        if seconds > limits.DELAY_YEARS * 365 * _UNITS["d"]:
            raise InvalidInput(f"A delay can be at most {limits.DELAY_YEARS} years.")
        return timedelta(seconds=seconds)
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise InvalidInput(f"{text!r:.60} is not {WHEN}.") from None
    return moment if moment.tzinfo else timezone.make_aware(moment)
