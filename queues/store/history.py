"""Figures over time: how many attempts ended, how long they waited and how long they ran."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from queues.core.figures import Figures, Step
from queues.core.times import MINUTE
from queues.store import layout
from queues.store.calls import Operation, ScriptCall, ask
from queues.store.scripts import ALWAYS, READS, Script

_READ_FIGURES = Script("read_figures", READS)
_ADD_FIGURES = Script("add_figures", ALWAYS, "figures")

_ByTask = dict[str, dict[str, int]]


class Endings(NamedTuple):
    """How many attempts ended in each period, the current one last."""

    starts: range
    success: list[int]
    failure: list[int]
    retried: list[int]  # they failed or were lost, and their job got another


class _Ended(msgspec.Struct, gc=False):
    success: int = 0
    failure: int = 0
    retry: int = 0
    lost: int = 0


_decode_period = msgspec.msgpack.Decoder(tuple[int, _ByTask]).decode
_decode_ended = msgspec.msgpack.Decoder(tuple[int, dict[str, _Ended]]).decode


def queue_history(queue: str, step: Step, count: int) -> Operation[dict[int, Figures]]:
    """The last `count` periods by their starts, the current one last. Days are those of UTC."""
    series = layout.QUEUE_SERIES[step]
    current, parts = yield from _read(queue, series, count)
    periods = {period: Figures() for period in range(current - count + 1, current + 1)}
    for period, _, sums in parts:
        figures = periods[period]
        if figures:
            figures.update(sums)
        else:
            dict.update(figures, sums)
    return {period * series.minutes * MINUTE: figures for period, figures in periods.items()}


def recent_endings(queue: str, step: Step, count: int) -> Operation[Endings]:
    """A `queue_history` that is light enough to read for every queue."""
    series = layout.QUEUE_SERIES[step]
    current, stored, (period, by_task) = yield from _fetch(queue, series, count)
    first, length = current - count + 1, series.minutes * MINUTE
    parts = [(score - series.base, sums[""]) for score, sums in map(_decode_ended, stored)]
    parts += ((period, msgspec.convert(sums, _Ended)) for sums in by_task.values())
    success, failure, retried = [0] * count, [0] * count, [0] * count
    for period, ended in parts:
        success[period - first] += ended.success
        failure[period - first] += ended.failure
        retried[period - first] += ended.retry + ended.lost
    return Endings(range(first * length, (current + 1) * length, length), success, failure, retried)


def task_figures(
    queue: str, step: Step | None = None, count: int = 1
) -> Operation[dict[str, Figures]]:
    """By task: the sums of the last `count` periods, or without a `step`, of all time."""
    series = layout.TASK_SERIES[step] if step else layout.ALL_TIME_SERIES
    by_task: dict[str, Figures] = defaultdict(Figures)
    for _, task, sums in (yield from _read(queue, series, count))[1]:
        by_task[task].update(sums)
    return dict(by_task)


def add_history(
    queue: str, minutes: Mapping[int, Mapping[str, Figures]], days_kept: int, expired: int = 0
) -> Operation[None]:
    """Add figures by task to past minutes, which are given by their starts. Not safe to repeat.

    `expired` of their successes are not stored, and count as removed by retention.
    """
    entries = [(start // MINUTE, by_task) for start, by_task in sorted(minutes.items()) if by_task]
    for first in range(0, len(entries), 20):
        request = {"minutes": entries[first : first + 20], "days_kept": days_kept}
        request["expired"] = 0 if first else expired
        yield from ask(ScriptCall(_ADD_FIGURES, queue, request, replay=False))


def _read(
    queue: str, series: layout.Series, count: int
) -> Operation[tuple[int, Iterator[tuple[int, str, dict[str, int]]]]]:
    """The current period, and (period, task, sums) of the series and the unfolded minute."""
    current, stored, (period, unfolded) = yield from _fetch(queue, series, count)

    def parts() -> Iterator[tuple[int, str, dict[str, int]]]:
        for score, by_task in map(_decode_period, stored):
            yield from ((score - series.base, task, sums) for task, sums in by_task.items())
        yield from ((period, task, sums) for task, sums in unfolded.items())

    return current, parts()


def _fetch(
    queue: str, series: layout.Series, count: int
) -> Operation[tuple[int, list[bytes], tuple[int, _ByTask]]]:
    """The current period, the stored ones, and the unfolded minute with its period."""
    request = {"base": series.base, "minutes": series.minutes, "count": count}
    now, stored, fields = yield from ask(ScriptCall(_READ_FIGURES, queue, request))
    minute, by_task = _decode_tally(fields)
    current, period = now // MINUTE // series.minutes, minute // series.minutes
    return current, stored, (period, by_task if current - count < period <= current else {})


def _decode_tally(fields: list[Any]) -> tuple[int, _ByTask]:
    minute = 0
    by_task: _ByTask = defaultdict(dict)
    for field, value in zip(fields[::2], fields[1::2], strict=True):
        name, _, task = field.decode().partition(" ")
        if task:
            by_task[task][name] = int(value)
        else:
            minute = int(value)
    return minute, by_task
