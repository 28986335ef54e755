"""A runner's traffic with the store: each round trip sends outcomes and brings back jobs."""

import asyncio
import math
import time
from collections.abc import Iterable
from typing import NoReturn

from queues.core import outcomes
from queues.core.errors import StoreUnavailable
from queues.core.outcomes import Outcome, Report
from queues.core.records import Record
from queues.core.times import SECOND
from queues.declaring import known_tasks
from queues.store import Store, working
from queues.store.calls import each_of
from queues.worker import narration
from queues.worker.attempts import Attempt, Outbox, StopReason
from queues.worker.coroutines import LoopLane
from queues.worker.deadlines import Deadlines
from queues.worker.feeds import LOOP, THREADS, Feed, share_out
from queues.worker.intake import Intake
from queues.worker.isolation import SoloPool
from queues.worker.messages import Start
from queues.worker.threads import ThreadLane

# Jobs are fetched ahead only if they will start within this time, or two round trips.
_HORIZON = 0.005
_BLOCKED_FOR = 0.1
_REST_AFTER_ERROR = 0.2
_REST_AFTER_REFUSAL = 5.0


class Pump:
    def __init__(self, store: Store, start: Start, deadlines: Deadlines) -> None:
        self._store, self._holder, self._deadlines = store, start.holder, deadlines
        self.outbox = Outbox(start.settings)
        self.narrator = narration.Narrator(start.settings.masker)
        self.solo_pool = SoloPool(start, deadlines)
        self._threads = ThreadLane(start.options.threads, deadlines, self.solo_pool.run_blocking)
        self._loop_lane = LoopLane(start.options.concurrency, deadlines)
        self.thread_intake, self.loop_intake = Intake(self._threads), Intake(self._loop_lane)
        self.feeds: dict[str, Feed] = {}
        self.claiming = False
        self.finished = 0
        self.is_waiting = False
        self.took_jobs = asyncio.Event()
        self._stirred: set[Feed] = set()  # those that may need a call, so the rest cost nothing
        self._isolated: set[str] = set()
        self._loop_tasks = ""
        self._turn = 0
        self._round_trip = 0.0
        self.isolate(start.isolated)

    @property
    def held(self) -> int:
        return self.thread_intake.held + self.loop_intake.held

    @property
    def has_unsent(self) -> bool:
        if self.outbox.ended:
            return True
        return any(feed.unsent or feed.needs_check for feed in self._stirred)

    @property
    def is_idle(self) -> bool:
        return self.is_waiting and not self.held and not self._stirred

    @property
    def has_jobs_in_sight(self) -> bool:
        return any(feed.has_more for feed in self._stirred)

    @property
    def horizon(self) -> float:
        return max(_HORIZON, 2 * self._round_trip)

    def isolate(self, tasks: Iterable[str]) -> None:
        self._isolated.update(tasks)
        self._isolated.update(name for name, task in known_tasks.items() if task.isolate)
        on_loop = (
            n for n, task in known_tasks.items() if task.is_async and n not in self._isolated
        )
        self._loop_tasks = "".join(f" {name} " for name in on_loop)

    def serve(self, queue: str) -> Feed:
        if queue not in self.feeds:
            self.feeds[queue] = Feed(queue)
            self.stir(self.feeds[queue])
        return self.feeds[queue]

    def stir(self, feed: Feed, *, look: bool = False, check: bool = False) -> None:
        """`look` for jobs and upkeep, or `check` the jobs held against the store."""
        feed.needs_look |= look
        feed.needs_check |= check
        self._stirred.add(feed)
        self.outbox.wake()

    def give_back_waiting(self, now: float, patience: float) -> None:
        for intake in (self.thread_intake, self.loop_intake):
            for attempt in intake.take_stale(now, patience):
                attempt.has_ended = True
                self._deadlines.end(attempt)
                feed = self.feeds[attempt.queue]
                feed.held.pop(attempt.key, None)
                feed.unsent.append(attempt.stopped())
                self.stir(feed)

    def stop_all(self, reason: StopReason) -> None:
        for feed in self.feeds.values():
            for attempt in feed.held.values():
                self._deadlines.stop(attempt, reason)

    async def run(self) -> NoReturn:
        while True:
            now = time.monotonic()
            self._collect(now)
            awake = [feed for feed in self._stirred if feed.resting_until <= now]
            if to_check := [feed for feed in awake if feed.needs_check]:
                await self._check(to_check)
                awake = [feed for feed in awake if feed.resting_until <= now]
            if requests := self._plan(awake, now):
                await self._exchange(requests)
            else:
                self.is_waiting = True
                await self.outbox.wait()
                self.is_waiting = False

    def _collect(self, now: float) -> None:
        with_news, ended = self.outbox.take()
        for attempt in with_news:
            lines, progress = attempt.take_news()
            offset = attempt.record.extra.log_size + attempt.log_sent
            attempt.log_sent += len(lines)
            feed = self.feeds[attempt.queue]
            token = attempt.record.started_at
            feed.unsent.append(Report(attempt.key, token, offset, lines.decode(), progress))
            self._stirred.add(feed)
        on_loop = 0
        for attempt, outcome in ended:
            feed = self.feeds[attempt.queue]
            if feed.held.get(attempt.key) is attempt:
                del feed.held[attempt.key]
            if attempt.stop_reason == "cancel" and outcome.verdict == "release":
                outcome.verdict = "cancelled"
            feed.unsent.append(outcome)
            self._stirred.add(feed)
            on_loop += attempt.on_loop
            self.narrator.tell(feed.queue, attempt.record.task, outcome)
        self.finished += len(ended)
        self.loop_intake.finish(on_loop, now)
        self.thread_intake.finish(len(ended) - on_loop, now)

    def _plan(self, feeds: list[Feed], now: float) -> list[tuple[Feed, working.Exchange, int]]:
        shares: dict[Feed, list[int]] = {}
        if self.claiming:
            thread_room = self.thread_intake.room(now, self.horizon)
            loop_room = self.loop_intake.room(now, self.horizon) if self._loop_tasks else 0
            hopeful = [feed for feed in feeds if feed.has_more or feed.needs_look]
            shares = share_out(hopeful, (thread_room, loop_room), now)
        settings, planned = self._store.settings, []
        for feed in feeds:
            share = shares.get(feed)
            if share or feed.unsent or feed.needs_look:
                request = working.new_exchange(settings, feed.queue, self._holder, settings.lease)
                if share:
                    request.thread_room, request.loop_room = share
                    request.room, request.loop_tasks = (
                        min(sum(share), working.BATCH),
                        self._loop_tasks,
                    )
                    self._turn = feed.last_turn = self._turn + 1
                # Cleared now, so that a wake-up which comes during the call is not forgotten.
                feed.needs_look = False
                planned.append((feed, request, feed.load(request)))
            elif feed.is_settled:
                self._stirred.discard(feed)
        return planned

    async def _exchange(self, planned: list[tuple[Feed, working.Exchange, int]]) -> None:
        sent_at = time.monotonic()
        calls = (working.exchange(feed.queue, request) for feed, request, _ in planned)
        replies = await self._store.arun(each_of(calls))
        now = time.monotonic()
        # The least of the recent ones: the others include time that jobs took from the loop.
        self._round_trip = min(now - sent_at, self._round_trip * 1.01 + 1e-5)
        for (feed, request, sent), reply in zip(planned, replies, strict=True):
            if isinstance(reply, Exception):
                self._rest(feed, reply)
                continue
            del feed.unsent[:sent]
            feed.has_more = reply.more
            self._set_timer(feed, now, reply.wake_in)
            if reply.keys:
                self._start(feed, reply, now)
            elif reply.more and request.room:
                feed.lane = LOOP if request.thread_room else THREADS
                feed.blocked_until = now + _BLOCKED_FOR
            if reply.refused:
                feed.needs_check = True
                narration.warn(
                    f"The store refused news of {narration.count(len(set(reply.refused)), 'job')} "
                    f"in {feed.queue}: their lease had ended, so they run again."
                )

    def _start(self, feed: Feed, reply: working.Exchanged, now: float) -> None:
        self.took_jobs.set()
        on_loop = on_threads = 0
        for key, record, payload in zip(reply.keys, reply.records, reply.payloads, strict=True):
            task = known_tasks.get(record.task)
            if task is None:
                self._put_off(feed, key, record)
                continue
            if key in feed.held:
                # Its lease ended and it has come round again: the old attempt has to go first.
                self._deadlines.stop(feed.held[key], "lease")
                feed.unsent.append(Outcome(key, record.started_at, "defer", delay=3 * SECOND))
                continue
            attempt = feed.held[key] = Attempt(feed.queue, key, record, payload, task, self.outbox)
            if record.extra.alone or record.task in self._isolated:
                attempt.isolated = True
            elif task.is_async:
                attempt.on_loop = True
                self._loop_lane.submit(attempt)
                on_loop += 1
                continue
            self._threads.submit(attempt)
            on_threads += 1
        feed.lane = LOOP if on_loop > on_threads else THREADS
        self.loop_intake.add(on_loop, now)
        self.thread_intake.add(on_threads, now)

    def _put_off(self, feed: Feed, key: str, record: Record) -> None:
        outcome = outcomes.unknown_task(key, record, self._store.settings.unknown_task_patience)
        feed.unsent.append(outcome)
        self.narrator.tell(feed.queue, record.task, outcome)

    def _set_timer(self, feed: Feed, now: float, wake_in: float | None) -> None:
        if wake_in is None or now + wake_in >= feed.timer_at - 0.0005:
            return
        if feed.timer:
            feed.timer.cancel()
        feed.timer_at = now + wake_in
        # The loop counts whole milliseconds, and waking early would only cost a second call.
        delay = math.ceil(wake_in * 1000) / 1000
        feed.timer = asyncio.get_running_loop().call_later(delay, self._on_timer, feed)

    def _on_timer(self, feed: Feed) -> None:
        feed.timer, feed.timer_at = None, math.inf
        self.stir(feed, look=True)

    async def _check(self, feeds: list[Feed]) -> None:
        """Bring the store and this runner into line, after a lost reply or a cancellation."""
        for feed in feeds:
            feed.needs_check = False
        calls = (working.held(feed.queue, self._holder) for feed in feeds)
        for feed, stored in zip(feeds, await self._store.arun(each_of(calls)), strict=True):
            if isinstance(stored, Exception):
                self._rest(feed, stored)
                continue
            for key, attempt in feed.held.items():
                record = stored.get(key)
                if record is None or record.started_at != attempt.record.started_at:
                    self._deadlines.stop(attempt, "lease")
                elif record.extra.cancelling:
                    self._deadlines.stop(attempt, "cancel")
            known = {(entry.key, entry.token) for entry in feed.unsent}
            feed.unsent += [
                Outcome(key, record.started_at, "release")
                for key, record in stored.items()
                if key not in feed.held and (key, record.started_at) not in known
            ]

    def _rest(self, feed: Feed, error: Exception) -> None:
        rest = _REST_AFTER_ERROR
        # The supervisor reports a store that is down, once for all runners.
        if not isinstance(error, StoreUnavailable):
            rest = _REST_AFTER_REFUSAL
            narration.warn(f"Queue {feed.queue}: {error}")
        feed.needs_check = feed.ever_doubted = feed.needs_look = True
        feed.resting_until = time.monotonic() + rest
        asyncio.get_running_loop().call_later(rest + 0.005, self.outbox.wake)
