"""Notifications and reports that are declared in code, beside the tasks.

They hold while a worker that imports them runs, so removing one from the code stops it.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta, tzinfo
from typing import Any, NamedTuple

from queues.core.errors import InvalidInput
from queues.core.reporting.destinations import Email, Function, Slack, Webhook
from queues.core.reporting.ledger import Lane
from queues.core.reporting.messages import Notice, ReportFile, ReportRow
from queues.core.reporting.rules import Notification, Report, Rule


class Declared(NamedTuple):
    rule: Rule
    functions: dict[Lane, Callable[[Any], object]]


declared: dict[str, Declared] = {}


def notify(
    name: str,
    to: Slack | Webhook | Email | Callable[[Notice], object],
    *,
    on: str | Iterable[str] = "failure",
    queues: str | Iterable[str] = (),
    tasks: str | Iterable[str] = (),
    kinds: str | Iterable[str] = (),
    window: float | timedelta = 60,
) -> None:
    """Tell of the jobs that end in a state of `on`. A function may be `def` or `async def`.

    The first of like jobs is told at once, and the rest are counted for `window`.
    With `window=0`, each job gets a message of its own.
    """
    rule = Notification.checked(name, _destination(to), on, queues, tasks, kinds, window)
    _declare(rule, main=to)


def report(
    name: str,
    *,
    columns: Mapping[str, str],
    cron: str,
    timezone: str | tzinfo | None = None,
    filter: str = "",
    kind_texts: Mapping[str, str] | None = None,
    to: Email | Callable[[ReportFile], object] | None = None,
    send_empty: bool = False,
    on_rows: Callable[[list[ReportRow]], object] | None = None,
) -> None:
    """At each tick, make a CSV of the jobs that match `filter` and finished since the last one.

    `columns` maps headings to JSON pointers into the job. `/outcome` is the text that
    `kind_texts` has for a failure's kind. `on_rows` gets the rows as they are made, at least once.
    """
    if on_rows is not None and not callable(on_rows):
        raise InvalidInput("on_rows takes a function.")
    rule = Report.checked(
        name,
        columns,
        cron,
        timezone,
        filter,
        kind_texts,
        _destination(to),
        send_empty,
        _destination(on_rows),
    )
    _declare(rule, main=to, rows=on_rows)


def _destination(to: Any) -> Any:
    return Function(getattr(to, "__name__", type(to).__name__)) if callable(to) else to


def _declare(rule: Rule, main: object, rows: object = None) -> None:
    # A module can be imported twice, as `__main__` and by its name.
    if rule.key in declared and declared[rule.key].rule != rule:
        raise InvalidInput(f"Two different {rule.kind}s are named {rule.name}.")
    lanes: dict[Lane, object] = {"main": main, "rows": rows}
    declared[rule.key] = Declared(rule, {lane: to for lane, to in lanes.items() if callable(to)})
