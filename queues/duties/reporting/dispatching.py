"""Doing what is due for each notification and report. Every process may, and one succeeds."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from queues.conf import django_is_configured
from queues.core import names
from queues.core.reporting import runs, tallies
from queues.core.reporting.destinations import Email, Function
from queues.core.reporting.ledger import LANES, Change, Lane, Ledger
from queues.core.reporting.messages import Notice
from queues.core.reporting.rules import Notification, Report, Rule
from queues.core.schedules import DECLARE_EVERY, FORGET_UNDECLARED_AFTER
from queues.core.times import SECOND
from queues.duties.alarms import Alarm, Alarms
from queues.duties.reporting.collecting import document_of
from queues.duties.trouble import carrying_on
from queues.reporting import Declared
from queues.store import Store, ledgers, reading, registry
from queues.store.calls import Operation
from queues.store.layout import FOREVER

_POLL_EVERY = 5.0
_AFTER_ERROR = 0.5
_BETWEEN_STEPS = 0.02
_WORTH_WAITING = 0.5
_WAIT_FOR_FEEDS = SECOND // 5


class Dispatcher:
    def __init__(
        self,
        store: Store,
        declared: Sequence[Rule] = (),
        functions_of: Mapping[str, Declared] | None = None,
    ) -> None:
        """With `functions_of`, this is a process that has the code, and it only calls that."""
        self._store, self._declared, self._functions_of = store, declared, functions_of
        self._deliveries: dict[tuple[str, Lane], asyncio.Task[None]] = {}
        self._declare_at = 0.0

    async def keep(self, alarm: Alarm) -> NoReturn:
        """`alarm` is one for the event `rules`."""
        try:
            while True:
                pause = _AFTER_ERROR
                with carrying_on("Notifications and reports"):
                    pause = await self._step()
                await asyncio.sleep(_BETWEEN_STEPS)
                await alarm.wait(pause - _BETWEEN_STEPS)
        finally:
            for delivery in self._deliveries.values():
                delivery.cancel()
            await asyncio.gather(*self._deliveries.values(), return_exceptions=True)

    async def keep_alone(self) -> NoReturn:
        """For a process that has no other duties."""
        alarms = Alarms(self._store)
        async with asyncio.TaskGroup() as group:
            group.create_task(self.keep(alarms.for_event("rules")))
            await alarms.listen()
        raise AssertionError

    async def catch_up(self) -> None:
        """Deliver what is due now, for a process that is about to exit."""
        while True:
            pause = await self._step()
            if self._deliveries:
                await asyncio.wait(self._deliveries.values())
            elif pause <= _WORTH_WAITING:
                await asyncio.sleep(_BETWEEN_STEPS)
            else:
                return

    async def _step(self) -> float:
        """Returns the seconds until there is more to do."""
        store = self._store
        if self._functions_of is None and time.monotonic() >= self._declare_at:
            await store.arun(ledgers.declare(store, self._declared))
            self._declare_at = time.monotonic() + DECLARE_EVERY
        found = await store.arun(ledgers.all_ledgers())
        now = await store.arun(registry.now()) if found else 0
        soonest = now + round(_POLL_EVERY * SECOND)
        for ledger in found:
            with carrying_on(f"The {ledger.rule.kind} {ledger.rule.name}"):
                due_at = self._due_at(ledger, now)
                if due_at <= now:
                    # If that changes anything, the alarm rings.
                    await store.arun(ledgers.change(store, ledger.rule.key, self._advance))
                    due_at = now + _WAIT_FOR_FEEDS
                soonest = min(soonest, due_at, *(self._send(ledger, lane, now) for lane in LANES))
        return (soonest - now) / SECOND

    def _due_at(self, ledger: Ledger, now: int) -> int:
        times = [tallies.next_message_at(ledger)]
        if ledger.in_code:
            times.append(ledger.declared_at + FORGET_UNDECLARED_AFTER)
        if not ledger.is_held(now):
            times.append(ledger.next_at)
        kept = round(self._store.settings.keep_reports * SECOND)
        times += (run.until + kept + 1 for run in ledger.runs if run.delivery != "waiting")
        return min(filter(None, times), default=FOREVER)

    def _advance(self, change: Change) -> Operation[None]:
        ledger, now, settings = change.ledger, change.now, self._store.settings
        if ledger.in_code and ledger.declared_at + FORGET_UNDECLARED_AFTER <= now:
            change.remove()
            self._declare_at = 0  # declaring also ends a subscription that no rule needs
        elif isinstance(ledger.rule, Report):
            is_due = 0 < ledger.next_at <= now and not ledger.is_held(now)
            if is_due and (yield from ledgers.has_collected_all_before(ledger.next_at)):
                runs.tick(change, ledger.rule)
            runs.forget_old(change, now - round(settings.keep_reports * SECOND))
        else:
            yield from self._compose(change, ledger.rule)

    def _compose(self, change: Change, notification: Notification) -> Operation[None]:
        if groups := tallies.take_due(change, notification.window):
            for group in groups:
                queue_and_key = names.split_id(group.job_id)
                if queue_and_key and (job := (yield from reading.read_job(*queue_and_key))):
                    group.job = document_of(job, self._store.settings)
            change.post(Notice(change.new_message_id(), notification.name, groups))

    def _send(self, ledger: Ledger, lane: Lane, now: int) -> int:
        """Starts a delivery if it is time. Returns when it will be."""
        outbox, name = ledger.outbox_of(lane), (ledger.rule.key, lane)
        if not outbox.waiting or name in self._deliveries or ledger.is_held(now):
            return FOREVER
        own = (self._functions_of or {}).get(ledger.rule.key)
        function, to = own.functions.get(lane) if own else None, ledger.destination(lane)
        if isinstance(to, Function):
            can_send = function is not None
        else:
            can_send = self._functions_of is None
            can_send &= django_is_configured() or not isinstance(to, Email)
        if not can_send or outbox.free_at > now:
            return outbox.free_at if can_send else FOREVER
        self._deliveries[name] = asyncio.create_task(self._deliver(*name, function))
        return FOREVER

    async def _deliver(
        self, key: str, lane: Lane, function: Callable[[Any], object] | None
    ) -> None:
        # Here, since most processes never send anything and need not load what that takes.
        from queues.duties.reporting.delivering import Delivery

        try:
            with carrying_on(f"Delivering for the {key}"):
                await Delivery(self._store, key, lane, function).deliver()
        finally:
            del self._deliveries[key, lane]
