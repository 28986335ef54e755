"""The bridge to one source of one service. After any trouble it starts afresh, and lists again."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import AsyncIterator, Collection
from typing import Literal, NoReturn

from queues.core.errors import JobsiteError
from queues.core.services import BUILT_IN, Connection, Server, ServiceInfo, parent_of, queue_of
from queues.oada.bridge import further
from queues.oada.bridge.intake import Intake
from queues.oada.bridge.lists import FollowedList
from queues.oada.bridge.past import copy_past
from queues.oada.bridge.source import Link, Source
from queues.oada.bridge.writing import Writer
from queues.oada.client import Client, location_of
from queues.oada.errors import OadaError
from queues.oada.tree import Layout, find_layout
from queues.store import Store, feed, linked, services

logger = logging.getLogger("queues")

# How long a process that died keeps others from taking over.
LEASE = 5.0
_TICK, _SLOWEST_TICK = 0.2, 2.0
_POLL_EVERY = 5.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0


class Crossing:
    def __init__(
        self,
        store: Store,
        holder: str,
        info: ServiceInfo,
        source: str,
        server: Server,
        siblings: Collection[str],
    ) -> None:
        """`siblings` are the ids of the service's sources, and may change."""
        self._store, self._holder, self._siblings = store, holder, siblings
        self.info, self.source, self.server = info, source, server
        self._woken = asyncio.Event()
        self._has_events = True
        self._reported: Connection | None = None
        self._pause = _FIRST_PAUSE

    def hear_of_events(self) -> None:
        self._has_events = True
        self._woken.set()

    async def keep(self) -> NoReturn:
        while True:
            try:
                if self.server.problem:
                    raise OadaError(self.server.problem)
                async with Client(self.server, self._store) as client:
                    await self._serve(client)
            except Exception as raised:
                error = _first_of(raised)
                if not isinstance(error, JobsiteError):
                    logger.error("The bridge of %s failed.", self.info.name, exc_info=error)
                with contextlib.suppress(JobsiteError):
                    await self._report("failing", str(error) or type(error).__name__)
                    await self._pass_over_others_events()
            await asyncio.sleep(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    async def _pass_over_others_events(self) -> None:
        """Retention waits for the feed, and must not wait for a server that has no news due."""
        if self.info.name == services.EVERY_SERVICE:
            return
        consumed = await self._consume()
        while consumed and consumed.events:
            origins = (event.record.extra.origin for event in consumed.events)
            if any(origin and origin.source == self.source for origin in origins):
                return
            consumed = await self._consume(consumed.cursor)

    async def _consume(self, seen: str | None = None) -> feed.Consumed | None:
        queue, subscriber = queue_of(self.info.name), services.subscriber(self.source)
        return await self._store.arun(feed.consume(queue, subscriber, self._holder, LEASE, seen))

    async def _serve(self, client: Client) -> None:
        store, name = self._store, self.info.name
        if name == services.EVERY_SERVICE:
            finder = further.Finder(store, client, self.source)
            while True:
                await finder.add_all()
                await self._report("connected")
                await asyncio.sleep(_POLL_EVERY)
        states = ("success", "failure", "cancelled", "deleted")
        subscription = feed.Subscription(services.subscriber(self.source), states)  # type: ignore[arg-type]
        source = await self._open(client)
        await store.arun(feed.attach(queue_of(name), subscription))
        async with asyncio.TaskGroup() as group:
            for is_old in {True, source.layout.is_old}:
                followed = FollowedList(
                    client,
                    Layout(name, is_old).pending,
                    functools.partial(self._on_whole, source, is_old),
                    functools.partial(self._on_change, source, is_old),
                )
                await followed.read()
                group.create_task(followed.follow())
            if not parent_of(self.source):
                group.create_task(further.follow_queues(store, client, name, self.source))
            await self._work(source)

    async def _open(self, client: Client) -> Source:
        layout = await find_layout(client, self.info.name)
        if self.info.mode == "run":
            for path in (layout.pending, layout.outcomes("failure"), layout.outcomes("success")):
                await client.ensure(path, layout.tree)
        # Watching writes nothing, so it has to wait for the service to appear.
        while not (root := await client.find("head", layout.root)):
            await self._report("connected")
            await asyncio.sleep(1)
        parts = (self._siblings, await find_layout(client, self.info.name), location_of(root))
        return Source(self._store, client, self.info, self.source, *parts)

    def _on_whole(self, source: Source, is_old: bool, entries: dict[str, object]) -> None:
        source.take_whole(is_old, entries)
        self._woken.set()

    def _on_change(
        self, source: Source, is_old: bool, entries: dict[str, object], removed_by: str | None
    ) -> None:
        source.take_change(is_old, entries, removed_by)
        if source.unexamined:
            self._woken.set()

    async def _work(self, source: Source) -> NoReturn:
        """One step at a time, so that taking links in and writing back never cross."""
        writer = Writer(source)
        intake = Intake(source, writer)
        progress = await self._start(source, writer, intake)
        past: AsyncIterator[None] | None = None
        ticked_at = poll_at = past_at = time_in_past = 0.0
        while True:
            self._woken.clear()
            now = time.monotonic()
            if now >= poll_at:
                self._has_events, poll_at = True, now + _POLL_EVERY
            if self._has_events:
                await self._take_events(writer)
            if source.pending and now >= _next_tick(source, intake, ticked_at):
                await self._tick(source, writer, intake)
                ticked_at = time.monotonic()
            if source.unexamined:
                await intake.examine_some()
            elif not source.runs and (past or now >= past_at):
                past, began = past or copy_past(source, progress), time.monotonic()
                if await anext(past, False) is False:
                    past, past_at = None, now + max(_POLL_EVERY, 20 * time_in_past)
                time_in_past = time_in_past + time.monotonic() - began if past else 0
            if not source.unexamined:
                await self._finish_start(source, progress)
            if not (self._has_events or source.unexamined or past):
                tick_at = _next_tick(source, intake, ticked_at)
                wake_at = min(poll_at, tick_at) if source.pending else poll_at
                wake_at = wake_at if source.runs else min(wake_at, past_at)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(wake_at - time.monotonic()):
                        await self._woken.wait()

    async def _start(self, source: Source, writer: Writer, intake: Intake) -> services.Progress:
        store = self._store
        progress = await store.arun(services.read_progress(self.info.name, self.source))
        if self.info.skip_at and progress.skipped_at != self.info.skip_at:
            intake.backlog = {link.job_key for link in source.pending.values()}
        # First of all, or the link of a job that was purged meanwhile would become a new job.
        self._has_events = True
        while self._has_events:
            if not await self._take_events(writer):
                await asyncio.sleep(_TICK)
                self._has_events = True
        unfinished = ("scheduled", "queued", "running")
        for job in await store.arun(linked.linked_jobs(store.settings, source.queue, unfinished)):  # type: ignore[arg-type]
            if (origin := job.record.extra.origin) and origin.source == self.source:
                source.unexamined.setdefault(job.key, Link.of(job.key, origin))
        return progress

    async def _finish_start(self, source: Source, progress: services.Progress) -> None:
        if progress.skipped_at != self.info.skip_at:
            progress.skipped_at = self.info.skip_at
            await self._store.arun(services.put_progress(self.info.name, self.source, progress))
        await self._report("connected", is_old=source.layout.is_old)

    async def _take_events(self, writer: Writer) -> bool:
        """One batch. Returns False if the process that bridged before still has it."""
        self._has_events = False
        consumed = await self._consume()
        if consumed and consumed.events:
            await writer.take_events(consumed.events)
            following = await self._consume(consumed.cursor)
            self._has_events |= bool(following and following.events)
        return consumed is not None

    async def _tick(self, source: Source, writer: Writer, intake: Intake) -> None:
        await intake.look_again()
        if source.runs:
            running = linked.linked_jobs(self._store.settings, source.queue, ["running"])
            await writer.write(
                [
                    job.key
                    for job in await self._store.arun(running)
                    if (origin := job.record.extra.origin)
                    and origin.source == self.source
                    and (origin.attempts_told, origin.log_told)
                    != (job.record.attempts, job.record.extra.log_size)
                ]
            )

    async def _report(
        self, state: Literal["connected", "failing"], problem: str = "", is_old: bool = False
    ) -> None:
        info, before = self.info, self._reported
        connection = Connection(
            info.name, self.source, self.server.domain, state, problem, is_old, info, self._holder
        )
        if state == "connected":
            self._pause = _FIRST_PAUSE
        if connection == before:
            return
        if problem and self.source != BUILT_IN:
            logger.warning("The OADA service %s: %s Trying again.", info.name, problem)
        await self._store.arun(services.put_connection(connection))
        self._reported = connection


def _next_tick(source: Source, intake: Intake, ticked_at: float) -> float:
    """The longer that a watched service has been quiet, the less often its server is asked."""
    quiet_for = 0 if source.runs else ticked_at - intake.changed_at
    return ticked_at + min(max(_TICK, quiet_for / 5), _SLOWEST_TICK)


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
