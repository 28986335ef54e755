"""A runner's traffic with the store: each round trip sends outcomes and brings back jobs."""

import asyncio
import math
import time
from typing import NoReturn

from queues.core.errors import StoreUnavailable
from queues.core.outcomes import Outcome
from queues.store import Store, working
from queues.store.calls import each_of
from queues.worker import narration
from queues.worker.attempts import LOOP, THREADS
from queues.worker.feeds import Feed, share_out
from queues.worker.workload import Workload

# Jobs are fetched ahead only if they will start within this time, or two round trips.
_HORIZON = 0.005
_BLOCKED_FOR = 0.1
_REST_AFTER_ERROR = 0.2
_REST_AFTER_REFUSAL = 5.0


class Pump:
    def __init__(self, store: Store, holder: str, workload: Workload) -> None:
        self._store, self._holder, self._workload = store, holder, workload
        self.outbox, self.feeds, self._stirred = workload.outbox, workload.feeds, workload.stirred
        # An instant and not a flag, since a process that was frozen may come here before all else.
        self.claims_until = 0.0
        self.is_waiting = False
        self.took_jobs = asyncio.Event()
        self._turn = 0
        self._round_trip = 0.0

    @property
    def has_unsent(self) -> bool:
        if self.outbox.ended:
            return True
        return any(feed.unsent or feed.needs_check for feed in self._stirred)

    @property
    def is_idle(self) -> bool:
        # Jobs that a limit holds back are still left to run.
        held_back = any(feed.is_held_back for feed in self.feeds.values())
        return self.is_waiting and not (self._workload.held or self._stirred or held_back)

    @property
    def has_jobs_in_sight(self) -> bool:
        return any(feed.has_more for feed in self._stirred)

    @property
    def horizon(self) -> float:
        return max(_HORIZON, 2 * self._round_trip)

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
        self.outbox.wake_from_loop()

    async def run(self) -> NoReturn:
        while True:
            now = time.monotonic()
            self._workload.collect(now)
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

    def _plan(self, feeds: list[Feed], now: float) -> list[tuple[Feed, working.Exchange, int]]:
        shares = self._share_room(feeds, now) if now < self.claims_until else {}
        settings, planned = self._store.settings, []
        for feed in feeds:
            share = shares.get(feed)
            if share or feed.unsent or feed.needs_look:
                request = working.new_exchange(settings, feed.queue, self._holder, settings.lease)
                if share:
                    request.thread_room, request.loop_room = share
                    request.room = min(sum(share), working.BATCH)
                    request.loop_tasks = self._workload.loop_tasks
                    self._turn = feed.last_turn = self._turn + 1
                # Cleared now, so that a wake-up which comes during the call is not forgotten.
                feed.needs_look = False
                planned.append((feed, request, feed.load(request)))
            elif feed.is_settled:
                self._stirred.discard(feed)
        return planned

    def _share_room(self, feeds: list[Feed], now: float) -> dict[Feed, list[int]]:
        workload, horizon = self._workload, self.horizon
        rooms = (workload.room(THREADS, now, horizon), workload.room(LOOP, now, horizon))
        hopeful = [f for f in feeds if f.has_more or f.needs_look or (f.is_held_back and f.unsent)]
        shares = share_out(hopeful, rooms, now)
        for feed in [feed for feed in shares if feed.is_limited]:
            # A limit counts a job from its claim, so none is fetched ahead.
            share = [
                min(shares[feed][lane], workload.room(lane, now, 0)) for lane in (THREADS, LOOP)
            ]
            shares[feed] = share if share[feed.lane] or now >= feed.blocked_until else []
            if not any(share):
                del shares[feed]
        return shares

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
            feed.has_more, feed.is_limited = reply.more, reply.limited
            feed.is_held_back = reply.held_back
            self._set_timer(feed, now, reply.wake_in)
            if reply.keys:
                self._workload.start(feed, reply, now)
                self.took_jobs.set()
            elif reply.more and request.room:
                feed.lane = LOOP if request.thread_room else THREADS
                feed.blocked_until = now + _BLOCKED_FOR
            if reply.refused:
                feed.needs_check = True
                narration.warn(
                    f"The store refused news of {narration.count(len(set(reply.refused)), 'job')} "
                    f"in {feed.queue}: their lease had ended, so they run again."
                )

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
            for key, attempt in list(feed.held.items()):
                record = stored.get(key)
                if record is None or record.started_at != attempt.record.started_at:
                    self._workload.stop(attempt, "lease")
                elif record.extra.cancelling:
                    self._workload.stop(attempt, "cancel")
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
