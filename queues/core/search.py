"""The search syntax, which is the same in the console, over REST and on the command line."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple

from queues.core import limits, names
from queues.core.errors import InvalidInput
from queues.core.query import JobQuery
from queues.core.records import STATES, State
from queues.core.times import to_instant

# A keyword, and the field of JobQuery that it fills. Any other `name:value` is an argument.
KEYWORDS = {
    "state": "states",
    "queue": "queues",
    "task": "tasks",
    "error": "errors",
    "kind": "kinds",
    "group": "groups",
    "worker": "workers",
    "unique": "uniques",
    "action": "deleted_by",
}
TIME_KEYWORDS = ("day", "since", "until")
# `arg.state:NY` finds an argument whose name is also a keyword.
ARGUMENT_PREFIX = "arg."

_STATE_SPELLINGS: dict[str, State] = {
    **{state: state for state in STATES},
    "deleted": "deleted",
    "failed": "failure",
    "succeeded": "success",
    "successful": "success",
    "canceled": "cancelled",
}
_CLOSING_QUOTE = {'"': '"', "'": "'", "`": "`", "\u201c": "\u201d", "\u2018": "\u2019"}
_NAME = re.compile(r"([^\W\d][\w.-]*)\s*[:=](?!//)\s*")
_BARE = re.compile(r"\S+")


class SearchError(InvalidInput):
    """`position` counts the characters before the mistake."""

    def __init__(self, problem: str, position: int) -> None:
        super().__init__(f"At character {position + 1}: {problem}")
        self.problem = problem
        self.position = position


class Term(NamedTuple):
    name: str  # empty for free text
    value: str
    position: int

    def __str__(self) -> str:
        return term(self.name, self.value)


def term(name: str, value: str) -> str:
    """`name:value`, quoted so that it reads back as it is."""
    bare = _BARE.fullmatch(value) and value[0] not in _CLOSING_QUOTE and value[:2] != "//"
    if not bare or (not name and _NAME.match(value)):
        value = '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return f"{name}:{value}" if name else value


def parse_search(text: str, zone: tzinfo = UTC) -> JobQuery:
    """Days and times without an offset are read in `zone`."""
    lists: dict[str, list[Any]] = {}
    bounds: dict[str, int] = {}
    for name, value, position in split_terms(text):
        keyword = name.lower()
        if keyword in ("", "id") and (found := names.split_id(value)):
            lists.setdefault("ids", []).append(names.job_id(*found))
        elif not keyword:
            lists.setdefault("words", []).append(value)
        elif keyword == "state":
            lists.setdefault("states", []).extend(parse_states(value, position))
        elif keyword in KEYWORDS:
            lists.setdefault(KEYWORDS[keyword], []).append(value)
        elif keyword in TIME_KEYWORDS:
            for bound, instant in _bounds(keyword, value, position, zone).items():
                if bounds.setdefault(bound, instant) != instant:
                    raise SearchError("give one day, or one since: and one until:.", position)
        else:
            lists.setdefault("arguments", []).append((keyword.removeprefix(ARGUMENT_PREFIX), value))
    fields: dict[str, Any] = {field: tuple(dict.fromkeys(each)) for field, each in lists.items()}
    return JobQuery(**fields, since=bounds.get("since"), until=bounds.get("until"))


def likely_meant(text: str) -> str:
    """For a search that found nothing: the one that was probably meant, or "".

    `status:failed` looks for an argument, but other queues and `django.tasks` mean the state by it.
    """
    typed = list(split_terms(text))
    meant = [
        each._replace(name="state")
        if each.name.lower() == "status" and each.value.lower() in _STATE_SPELLINGS
        else each
        for each in typed
    ]
    return " ".join(map(str, meant)) if meant != typed else ""


def split_terms(text: str) -> Iterator[Term]:
    if len(text) > limits.QUERY:
        raise SearchError(f"a search can have at most {limits.QUERY:,} characters.", limits.QUERY)
    position = 0
    while word := _BARE.search(text, position):
        named = _NAME.match(text, word.start())
        name, start = (named[1], named.end()) if named else ("", word.start())
        value, position = _read_value(text, start)
        if value:
            yield Term(name, value, start)
        elif name:
            raise SearchError(f"{name}: needs a value.", start)


def _read_value(text: str, start: int) -> tuple[str, int]:
    closing = _CLOSING_QUOTE.get(text[start : start + 1])
    if closing is None:
        bare = _BARE.match(text, start)
        return (bare[0], bare.end()) if bare else ("", start)
    quoted = re.compile(rf"((?:\\.|[^\\{closing}])*){closing}", re.DOTALL).match(text, start + 1)
    if not quoted:
        raise SearchError("this quote is never closed.", start)
    return re.sub(rf"\\([\\{closing}])", r"\1", quoted[1]), quoted.end()


def parse_states(value: str, position: int = 0) -> list[State]:
    try:
        return [_STATE_SPELLINGS[each] for each in value.lower().strip(" ,").split(",")]
    except KeyError:
        raise SearchError(
            f"{value!r:.60} is not a state. Use {', '.join(STATES)} or deleted. "
            f"For an argument named state, write {ARGUMENT_PREFIX}state:.",
            position,
        ) from None


def _bounds(keyword: str, value: str, position: int, zone: tzinfo) -> dict[str, int]:
    day = _day(value, position, zone)
    if day is None:
        try:
            if keyword == "day":
                raise ValueError(value)
            moment = datetime.fromisoformat(value.upper())
        except ValueError:
            example = "2027-01-31" if keyword == "day" else "2027-01-31 or 2027-01-31T14:30"
            raise SearchError(
                f"{value!r:.60} is not a date with the year first. Write it as {example}.", position
            ) from None
        return {keyword: to_instant(moment if moment.tzinfo else moment.replace(tzinfo=zone))}
    start, end = (
        to_instant(datetime.combine(day + timedelta(days), time(), zone)) for days in (0, 1)
    )
    whole_day = {"since": start, "until": end}
    return whole_day if keyword == "day" else {keyword: whole_day[keyword]}


def _day(value: str, position: int, zone: tzinfo) -> date | None:
    days_ago = {"today": 0, "yesterday": 1}.get(value.lower())
    if days_ago is not None:
        return datetime.now(zone).date() - timedelta(days_ago)
    parts = re.fullmatch(r"([12]\d{3})[-/.](\d\d?)[-/.](\d\d?)", value)
    try:
        return date(*map(int, parts.groups())) if parts else None
    except ValueError:
        raise SearchError(f"there is no such day as {value}.", position) from None
