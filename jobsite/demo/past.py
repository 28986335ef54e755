"""The shop's last week, as a store that had run it would hold it.

Every failure is a stored job, and so is each queue's latest share of successes. The older
successes are only in the figures, as they are once retention has removed them.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator

from jobsite.demo.flows import CHARGES, FLOWS, Flow, busyness
from jobsite.demo.rehearsal import Outages, Rehearsal
from queues.core.figures import BUCKETS_PER_DOUBLING, Figures
from queues.core.records import WholeJob
from queues.core.times import DAY, HOUR, MINUTE, SECOND
from queues.store import Store, history, registry, whole

# How long ago each began, and how long it lasted.
_OUTAGES = {
    "gateway": [(24 * MINUTE, 7 * MINUTE), (31 * HOUR, 4 * MINUTE), (5 * DAY, 6 * MINUTE)],
    "mail server": [(47 * MINUTE, 40 * SECOND), (3 * DAY + 5 * HOUR, 3 * MINUTE)],
}
# The charts of a day and a week need no single minutes before this.
_BY_THE_MINUTE = 25 * HOUR


def seed(store: Store) -> None:
    now = store.run(registry.now())
    outages: Outages = {
        service: [range(now - ago, now - ago + length) for ago, length in spans]  # type: ignore[misc]
        for service, spans in _OUTAGES.items()
    }
    rehearsal, settings = Rehearsal(outages, now), store.settings
    with rehearsal.on_stage():
        for queue in sorted({flow.task.queue_name for flow in FLOWS}):
            week = _Week(rehearsal, queue, settings.keep_finished_count)
            store.run(whole.put_whole(week.jobs()))
            store.run(
                history.add_history(queue, week.minutes, settings.keep_daily_counts, week.expired)
            )


class _Week:
    """One queue's jobs, from now backwards. Its figures are complete once they are all taken."""

    def __init__(self, rehearsal: Rehearsal, queue: str, successes_kept: int) -> None:
        self.minutes: dict[int, dict[str, Figures]] = defaultdict(lambda: defaultdict(Figures))
        self.expired = 0
        self._rehearsal, self._room = rehearsal, successes_kept
        self._flows = [flow for flow in FLOWS if flow.task.queue_name == queue]
        # By task: (wait, run time) of its successes, for those that are not played.
        self._timings: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def jobs(self) -> Iterator[WholeJob]:
        now = self._rehearsal.now
        for flow in self._flows:
            # Those that were enqueued earlier and are not due yet.
            ahead = range(now, now + round(flow.delay * SECOND))
            for _ in range(_how_many(flow, ahead)):
                yield from self._play(flow, random.choice(ahead), False)
        if CHARGES in self._flows:
            unlucky = {**CHARGES.make_arguments(False), "customer_id": 4711}
            due = self._rehearsal.outages["gateway"][0].start + MINUTE
            yield self._count(self._rehearsal.play(CHARGES, due, unlucky))
        for period in _periods(now):
            for flow in self._flows:
                yield from self._period(flow, period)

    def _period(self, flow: Flow, period: range) -> Iterator[WholeJob]:
        count = _how_many(flow, period)
        for _ in range(min(doomed := _round_at_random(count * flow.doomed), count)):
            yield from self._play(flow, random.choice(period), True)
        count = max(count - doomed, 0)
        if self._room > 0 or not self._timings[flow.task.name]:
            for _ in range(count):
                yield from self._play(flow, random.choice(period), False)
            return
        for outage in self._rehearsal.outages[flow.needs] if flow.needs else ():
            overlap = range(max(outage.start, period.start), min(outage.stop, period.stop))
            for _ in range(hit := min(_how_many(flow, overlap), count)):
                yield from self._play(flow, random.choice(overlap), False)
            count -= hit
        if count:
            timings = random.choices(self._timings[flow.task.name], k=count)
            _tally(self.minutes[period.start][flow.task.name], "success", timings)
            self.expired += count

    def _play(self, flow: Flow, due: int, doomed: bool) -> Iterator[WholeJob]:
        job = self._count(self._rehearsal.play(flow, due, flow.make_arguments(doomed)))
        if job.record.state == "success":
            self._room -= 1
            if self._room < 0:
                self.expired += 1
                return
        yield job

    def _count(self, job: WholeJob) -> WholeJob:
        record = job.record
        wait = max(record.started_at - record.due_at, 1000)
        for end in job.attempt_ends:
            is_last = end.number == record.attempts and record.state != "scheduled"
            minute = (end.started_at + end.run_time) // MINUTE * MINUTE
            timing = (wait, end.run_time)
            _tally(self.minutes[minute][record.task], end.outcome if is_last else "retry", [timing])
            if end.outcome == "success":
                self._timings[record.task].append(timing)
        return job


def _periods(now: int) -> Iterator[range]:
    """Backwards from now: minutes, then hours."""
    end, oldest = now, now - 7 * DAY + 2 * HOUR
    while end > oldest:
        step = HOUR if end < now - _BY_THE_MINUTE and end % HOUR == 0 else MINUTE
        start = (end - 1) // step * step
        yield range(start, end)
        end = start


def _how_many(flow: Flow, period: range) -> int:
    expected = flow.per_minute * busyness(period.start) * len(period) / MINUTE
    spread = 0.6 * math.sqrt(expected) if expected > 1 else 0
    return max(_round_at_random(random.gauss(expected, spread)), 0)


def _round_at_random(number: float) -> int:
    return math.floor(number + random.random())


def _tally(figures: Figures, outcome: str, timings: list[tuple[int, int]]) -> None:
    figures[outcome] += len(timings)
    for name, durations in zip(("wait", "run"), zip(*timings, strict=True), strict=True):
        figures[name] += sum(durations)
        buckets = Counter(int(math.log2(each) * BUCKETS_PER_DOUBLING) for each in durations)
        for bucket, count in buckets.items():
            figures[f"{name}{bucket}"] += count
