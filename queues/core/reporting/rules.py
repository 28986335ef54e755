"""What notifications and reports are defined by. Make them with `checked`."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import timedelta, tzinfo
from typing import ClassVar, Literal, Self

import msgspec

from queues.core import limits, names, strict_json
from queues.core.errors import InvalidInput
from queues.core.query import JobQuery
from queues.core.records import FINISHED, State
from queues.core.recurrence import Recurrence
from queues.core.reporting.columns import check_columns, check_kind_texts
from queues.core.reporting.destinations import Destination, Email, Function
from queues.core.search import parse_search, parse_states
from queues.core.times import check_seconds

Kind = Literal["notification", "report"]

LONGEST_NAME = 100
LONGEST_WINDOW = 24 * 3600
_FILTER_VALUES = 100


class _Rule(msgspec.Struct, frozen=True, tag=str.lower):
    kind: ClassVar[Kind]

    name: str
    query: JobQuery

    @property
    def key(self) -> str:
        return key_of(self.kind, self.name)

    @property
    def digest(self) -> str:
        return hashlib.blake2b(strict_json.encode(self), digest_size=8).hexdigest()


class Notification(_Rule, frozen=True):
    kind: ClassVar[Kind] = "notification"

    to: Destination
    window: float  # seconds for which like jobs are counted after a message; 0 tells of each

    @classmethod
    def checked(
        cls,
        name: str,
        to: Destination,
        on: str | Iterable[str] = "failure",
        queues: str | Iterable[str] = (),
        tasks: str | Iterable[str] = (),
        kinds: str | Iterable[str] = (),
        window: float | timedelta = 60,
    ) -> Self:
        if not isinstance(to, Destination):
            raise InvalidInput("A notification goes to a Slack, a Webhook, an Email or a function.")
        try:
            states = tuple(dict.fromkeys(parse_states(",".join(_values(on)))))
        except InvalidInput:
            states = ()
        if not states or not set(states) <= set(FINISHED):
            raise InvalidInput("A notification is on failure, success or cancelled, or several.")
        query = JobQuery(
            states=states,
            queues=tuple(map(names.check_queue_name, _values(queues))),
            tasks=tuple(map(names.check_task_name, _values(tasks))),
            kinds=_values(kinds),
        )
        if query.kinds and "failure" not in states:
            raise InvalidInput("Only failures have a kind, so this would never tell of anything.")
        if (seconds := check_seconds("window", window)) > LONGEST_WINDOW:
            raise InvalidInput("The window can be at most a day.")
        return cls(check_name(name), query, to, seconds)


class Report(_Rule, frozen=True):
    kind: ClassVar[Kind] = "report"

    filter: str  # `query`, as it was typed
    columns: dict[str, str]
    kind_texts: dict[str, str]
    recurrence: Recurrence
    to: Email | Function | None
    send_empty: bool
    on_rows: Function | None

    @classmethod
    def checked(
        cls,
        name: str,
        columns: Mapping[str, str],
        cron: str,
        timezone: str | tzinfo | None = None,
        filter: str = "",
        kind_texts: Mapping[str, str] | None = None,
        to: Destination | None = None,
        send_empty: bool = False,
        on_rows: Function | None = None,
    ) -> Self:
        if not isinstance(to, Email | Function | None):
            raise InvalidInput("A report goes to an Email or a function.")
        return cls(
            check_name(name),
            check_filter(filter),
            filter.strip(),
            check_columns(columns),
            check_kind_texts(kind_texts or {}),
            Recurrence.checked(cron or "", timezone=timezone),
            to,
            bool(send_empty),
            on_rows,
        )


Rule = Notification | Report


def key_of(kind: Kind, name: str) -> str:
    return f"{kind} {' '.join(name.split()).lower()}"


def check_name(name: object) -> str:
    tidy = " ".join(name.split()) if isinstance(name, str) else ""
    # It is one segment of a URL.
    if tidy.strip(".") and len(tidy) <= LONGEST_NAME and tidy.isprintable() and "/" not in tidy:
        return tidy
    raise InvalidInput(f"A name is 1 to {LONGEST_NAME} printable characters without a slash.")


def check_filter(search: str) -> JobQuery:
    query = parse_search(search)
    if query.since or query.until or query.ids or query.deleted_by:
        raise InvalidInput(
            "Each run has the jobs that finished since the last one, so the filter takes no "
            "day:, since:, until:, action: or id."
        )
    if not set(query.states) <= set(FINISHED):
        raise InvalidInput("A report has finished jobs: success, failure or cancelled.")
    states: tuple[State, ...] = tuple(each for each in query.wanted_states if each in FINISHED)
    return msgspec.structs.replace(query, states=states)


def _values(typed: str | Iterable[str]) -> tuple[str, ...]:
    several = typed if isinstance(typed, Iterable) else [typed]
    parts = typed.split(",") if isinstance(typed, str) else list(several)
    if wrong := [part for part in parts if not isinstance(part, str)]:
        raise InvalidInput(f"A filter takes names as text, not {wrong[0]!r:.80}.")
    if len(parts) > _FILTER_VALUES:
        raise InvalidInput(f"A filter takes a list of at most {_FILTER_VALUES} names.")
    values = tuple(dict.fromkeys(filter(None, (" ".join(part.split()) for part in parts))))
    if not all(len(each) <= limits.TASK_NAME and each.isprintable() for each in values):
        raise InvalidInput(f"A filter's names have up to {limits.TASK_NAME} printable characters.")
    return values
