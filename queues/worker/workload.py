"""The jobs that a runner holds: starting them, stopping them and collecting what they say."""

import time
from collections.abc import Iterable

from queues.core import outcomes
from queues.core.outcomes import Outcome, Report
from queues.core.times import SECOND
from queues.declaring import known_tasks
from queues.store.working import Exchanged
from queues.worker import narration
from queues.worker.attempts import LOOP, THREADS, Attempt, Outbox, StopReason
from queues.worker.batches import BatchAttempt, Gatherer
from queues.worker.coroutines import LoopLane
from queues.worker.deadlines import Deadlines
from queues.worker.feeds import Feed
from queues.worker.intake import Intake
from queues.worker.isolation import SoloPool
from queues.worker.messages import Start
from queues.worker.threads import ThreadLane


class Workload:
    # Whether a job that was in a process which crashed gets one of its own.
    isolates_suspects = True

    def __init__(self, start: Start, deadlines: Deadlines) -> None:
        self._settings, self._deadlines = start.settings, deadlines
        self.outbox = Outbox(start.settings)
        self.narrator = narration.Narrator(start.settings.masker)
        self.solo_pool = SoloPool(start, deadlines)
        threads = ThreadLane(start.options.threads, deadlines, self.solo_pool.run_blocking)
        self.intakes = (Intake(threads), Intake(LoopLane(start.options.concurrency, deadlines)))
        self.feeds: dict[str, Feed] = {}
        # Feeds that may need a call to the store, so that the others cost nothing.
        self.stirred: set[Feed] = set()
        self.finished = 0
        self.loop_tasks = ""  # as the store takes them
        self._gatherer = Gatherer(self._submit_batch)
        self._isolated = {name for name, task in known_tasks.items() if task.isolate}
        self.isolate(start.isolated)

    @property
    def held(self) -> int:
        return self.intakes[THREADS].held + self.intakes[LOOP].held + len(self._gatherer)

    def isolate(self, tasks: Iterable[str]) -> None:
        self._isolated.update(tasks)
        shared = known_tasks.keys() - self._isolated
        self.loop_tasks = "".join(f" {name} " for name in shared if known_tasks[name].is_async)

    def room(self, lane: int, now: float, horizon: float) -> int:
        if lane == LOOP and not self.loop_tasks:
            return 0
        intake = self.intakes[lane]
        # A batch that is gathering takes no slot yet, but it needs one to go to.
        gathering = self._gatherer.missing(lane) if intake.free else 0
        return intake.room(now, horizon) + gathering

    def start(self, feed: Feed, claimed: Exchanged, now: float) -> None:
        started = [0, 0]
        submit = [intake.lane.submit for intake in self.intakes]
        for key, record, payload in zip(
            claimed.keys, claimed.records, claimed.payloads, strict=True
        ):
            task = known_tasks.get(record.task)
            if task is None:
                outcome = outcomes.unknown_task(key, record, self._settings.unknown_task_patience)
                feed.unsent.append(outcome)
                self.narrator.tell(feed.queue, record.task, outcome)
            elif key in feed.held:
                # Its lease ended and it has come round again: the old attempt has to go first.
                self.stop(feed.held[key], "lease")
                feed.unsent.append(Outcome(key, record.started_at, "snooze", delay=3 * SECOND))
            else:
                attempt = Attempt(feed.queue, key, record, payload, task, self.outbox)
                feed.held[key] = attempt
                if (record.extra.alone and self.isolates_suspects) or record.task in self._isolated:
                    attempt.isolated = True
                elif task.is_async:
                    attempt.lane = LOOP
                feed.lane = attempt.lane
                if task.batch:
                    self._gatherer.add(attempt)
                else:
                    submit[attempt.lane](attempt)
                    started[attempt.lane] += 1
        for intake, count in zip(self.intakes, started, strict=True):
            intake.add(count, now)

    def stop(self, attempt: Attempt, reason: StopReason) -> None:
        batch = attempt.batch
        if not attempt.task.batch:
            self._deadlines.stop(attempt, reason)
        elif batch is None:
            attempt.stop(reason)
            self._give_back(self._gatherer.take_stopped(everything=False))
        else:
            # One job's cancellation is no reason to throw away the work of the others.
            attempt.is_cancelled |= reason == "cancel"
            if reason != "cancel" or all(each.is_cancelled for each in batch.members):
                self._deadlines.stop(batch, reason)

    def stop_all(self, reason: StopReason) -> None:
        for feed in self.feeds.values():
            for attempt in list(feed.held.values()):
                self.stop(attempt, reason)

    def give_back_waiting(self, now: float, patience: float) -> None:
        """Jobs that have not started within `patience`. At 0, gathering ones too."""
        for intake in self.intakes:
            self._give_back(intake.take_stale(now, patience))
        if not patience:
            self._give_back(self._gatherer.take_stopped(everything=True))

    def collect(self, now: float) -> None:
        """Move news and outcomes from the outbox to their feeds."""
        with_news, ended = self.outbox.take()
        for attempt in with_news:
            lines, progress = attempt.take_news()
            offset = attempt.record.extra.log_size + attempt.log_sent
            attempt.log_sent += len(lines)
            feed, token = self.feeds[attempt.queue], attempt.record.started_at
            feed.unsent.append(Report(attempt.key, token, offset, lines.decode(), progress))
            self.stirred.add(feed)
        finished = [0, 0]
        for attempt, its_outcomes in ended:
            feed = self.feeds[attempt.queue]
            for outcome in its_outcomes:
                payload = feed.held.pop(outcome.key).payload
                if attempt.stop_reason == "cancel" and outcome.verdict == "release":
                    outcome.verdict = "cancelled"
                self.narrator.tell(feed.queue, attempt.record.task, outcome, payload)
            feed.unsent += its_outcomes
            self.stirred.add(feed)
            self.finished += len(its_outcomes)
            finished[attempt.lane] += 1
        for intake, count in zip(self.intakes, finished, strict=True):
            intake.finish(count, now)

    def _submit_batch(self, batch: BatchAttempt) -> None:
        self.intakes[batch.lane].lane.submit(batch)
        self.intakes[batch.lane].add(1, time.monotonic())

    def _give_back(self, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            attempt.has_ended = True
            self._deadlines.end(attempt)
            feed = self.feeds[attempt.queue]
            for outcome in attempt.stopped():
                del feed.held[outcome.key]
                feed.unsent.append(outcome)
            self.stirred.add(feed)
            self.outbox.wake()
