"""Emptying one outbox, under a lease. A message goes at least once, and in order."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from typing import Any, NoReturn

import msgspec

from queues.core.errors import InvalidInput
from queues.core.reporting import runs
from queues.core.reporting.destinations import Email, Slack, Webhook
from queues.core.reporting.ledger import Change, Failure, Lane, Ledger
from queues.core.reporting.messages import Message, Notice, ReportFile, Rows, RunIsReady
from queues.core.reporting.rules import Report
from queues.core.times import SECOND
from queues.duties.reporting import senders
from queues.duties.trouble import carrying_on, logger
from queues.store import Store, ledgers

_AT_ONCE = 50
# After this long, what was sent is noted, so that a crash repeats little.
_TURN = 1.0

_decode = msgspec.json.Decoder(Message).decode


class Delivery:
    def __init__(
        self, store: Store, key: str, lane: Lane, function: Callable[[Any], object] | None
    ) -> None:
        self._store, self._key, self._lane, self._function = store, key, lane, function
        self._holder = secrets.token_hex(8)

    async def deliver(self) -> None:
        """One turn, unless another process has it."""
        ledger = await self._change(self._claim)
        if ledger is None:
            return
        first = ledger.outbox_of(self._lane).first
        end = min(first + _AT_ONCE, ledger.outbox_of(self._lane).end)
        tried: list[tuple[bytes, Failure | None]] = []
        renewing = asyncio.create_task(self._keep_lease())
        try:
            parts = await self._store.arun(
                ledgers.read_parts(ledger.series(self._lane), first, end)
            )
            until = time.monotonic() + _TURN
            for part in parts:
                tried.append((part, failure := await self._send(ledger, _decode(part))))
                if failure or time.monotonic() > until:
                    break
        finally:
            renewing.cancel()
            await self._change(lambda change: self._settle(change, tried))

    async def _change(self, step: Callable[[Change], Ledger | None]) -> Ledger | None:
        result: Ledger | None = await self._store.arun(ledgers.change(self._store, self._key, step))
        return result

    def _claim(self, change: Change) -> Ledger | None:
        outbox = change.ledger.outbox_of(self._lane)
        is_free = outbox.free_at <= change.now and not change.ledger.is_held(change.now)
        if outbox.holder != self._holder and not (outbox.waiting and is_free):
            return None
        outbox.holder = self._holder
        self._renew(change)
        return change.ledger

    def _renew(self, change: Change) -> None:
        outbox = change.ledger.outbox_of(self._lane)
        if outbox.holder == self._holder:
            outbox.leased_until = change.now + round(self._store.settings.lease * SECOND)

    async def _keep_lease(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._store.settings.lease / 3)
            with carrying_on("Renewing a delivery's lease"):
                await self._change(self._renew)

    def _settle(self, change: Change, tried: list[tuple[bytes, Failure | None]]) -> None:
        outbox = change.ledger.outbox_of(self._lane)
        if outbox.holder != self._holder:
            return
        outbox.holder, outbox.leased_until, change.is_news = "", 0, True
        for part, failure in tried:
            if failure is None:
                change.note_delivered(self._lane, len(part))
            elif not change.note_failure(self._lane, len(part), failure):
                break
            message = _decode(part)
            if isinstance(message, RunIsReady) and (
                run := runs.find_run(change.ledger, message.number)
            ):
                run.delivery = "given up" if failure else "sent"

    async def _send(self, ledger: Ledger, message: Message) -> Failure | None:
        to = ledger.destination(self._lane)
        content = await self._file(ledger, message) if isinstance(message, RunIsReady) else message
        failure: Failure | None
        if content is None:
            failure = Failure("The run was no longer kept when it could be sent.", is_refusal=True)
        elif isinstance(to, Slack | Webhook) and isinstance(content, Notice):
            failure = await senders.post(to, content)
        elif isinstance(to, Email) and not isinstance(content, Rows):
            failure = await senders.mail(to, content)
        elif self._function:
            argument = content.rows if isinstance(content, Rows) else content
            failure = await senders.call(self._function, argument)
        else:
            failure = Failure("The destination has just been changed.")
        if failure is None:
            return None
        problem = self._store.settings.masker.text(failure.problem)
        logger.warning("The %s %s: %s", ledger.rule.kind, ledger.rule.name, problem)
        return msgspec.structs.replace(failure, problem=problem)

    async def _file(self, ledger: Ledger, message: RunIsReady) -> ReportFile | None:
        report, run = ledger.rule, runs.find_run(ledger, message.number)
        with contextlib.suppress(InvalidInput):
            if run and isinstance(report, Report):
                parts = await self._store.arun(ledgers.read_run(ledger, run))
                return ReportFile(
                    f"run_{ledger.id}_{run.number}",
                    report.name,
                    report.recurrence.local_time(run.since),
                    report.recurrence.local_time(run.until),
                    run.rows,
                    runs.filename(report, run),
                    await senders.in_thread(runs.as_csv, run.headings, parts),
                    self._store.settings.link("reports/"),
                )
        return None
