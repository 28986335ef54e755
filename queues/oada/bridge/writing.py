"""Telling the tree what has become of jobs, in the protocol's order.

Each step is one round trip for a whole batch, and can be repeated. So whatever breaks off is
simply done again, and the job is never run again for it.
"""

import contextlib
import itertools
import logging
from collections.abc import Collection, Iterable, Sequence
from datetime import date, timedelta
from typing import Any

from msgspec.structs import replace

from queues.core import failures
from queues.core.records import FINISHED, WholeJob
from queues.core.services import Filing, Origin
from queues.oada import mapping
from queues.oada.bridge.mirroring import mirror
from queues.oada.bridge.source import Link, Source
from queues.oada.client import Request
from queues.oada.errors import refusal
from queues.oada.tree import JOB_TYPE, Layout, segment
from queues.store import linked
from queues.store.feed import Event

logger = logging.getLogger("queues")

_UPDATES_AT_ONCE = 200
_AS_JOB = {"content-type": JOB_TYPE}


class _Job:
    def __init__(self, stored: WholeJob, origin: Origin) -> None:
        self.stored, self.origin = stored, origin
        self.key, self.state = stored.key, stored.record.state
        self.path = f"/{origin.resource}"
        self.link = Link.of(stored.key, origin)
        self.has_ended = self.state in FINISHED or self.state == "deleted"
        self.told: dict[str, Any] = {}

    def note(self, **fields: Any) -> None:
        self.origin = replace(self.origin, **fields)
        self.told.update((name, value or False) for name, value in fields.items())


class Writer:
    def __init__(self, source: Source) -> None:
        self._source, self._store = source, source.store

    async def take_events(self, events: Sequence[Event]) -> None:
        ours = [
            (e, o) for e in events if (o := e.record.extra.origin) and o.source == self._source.id
        ]
        # An outcome that the tree had at the time is one that came from there.
        keys = {e.key for e, o in ours if e.name in ("changed", "deleted") or not o.filing}
        await self.write(keys, refile=True)
        gone = {event.key: origin for event, origin in ours if event.name == "gone"}
        for key in await self._store.arun(linked.read_records(self._source.queue, list(gone))):
            del gone[key]  # it has been linked again
        await self._remove([(Link.of(key, origin), origin) for key, origin in gone.items()])

    async def write(self, keys: Collection[str], *, refile: bool = False) -> None:
        """With `refile`, an outcome that the tree has already is put in its lists again."""
        left = list(keys)
        while left:
            found, left = await self._store.arun(linked.read_some_whole(self._source.queue, left))
            jobs = [_Job(job, origin) for job in found if (origin := job.record.extra.origin)]
            jobs = await self._without_overtaken(jobs)
            await self._reopen([job for job in jobs if job.origin.must_reopen])
            ended = [job for job in jobs if job.has_ended]
            fresh = [job for job in ended if not job.origin.filing]
            again = await self._still_final([j for j in ended if j.origin.filing and refile])
            await self._write_updates([job for job in jobs if not job.origin.watched])
            await self._write_outcomes(fresh)
            # Not yet those that were refused: if the lists are too, it is the token's fault.
            await self._save([j for j in jobs if not (j.origin.filing and j.origin.filing.refused)])
            await self._file([job for job in (*fresh, *again) if job.state != "deleted"], fresh)
            await self._remove([(job.link, job.origin) for job in jobs if job.state == "deleted"])
            await self._save(jobs)

    async def unfile(self, origins: Iterable[Origin]) -> None:
        paths = [
            f"{path}/{segment(origin.key)}"
            for origin in origins
            for filing in _possible_filings(origin)
            for path in self._source.layout_of(origin).lists_of(filing)
        ]
        replies = await self._source.try_many([("head", path) for path in paths])
        there = (path for path, reply in zip(paths, replies, strict=True) if reply.status != 404)
        await self._source.client.require_many([("delete", path) for path in there])

    async def _without_overtaken(self, jobs: list[_Job]) -> list[_Job]:
        """Its own worker may have finished a watched job just before an operator acted on it."""
        source, entries = self._source, {}
        asked = [job for job in jobs if job.origin.watched and not job.origin.filing]
        replies = await source.try_many([("get", job.path) for job in asked])
        for job, reply in zip(asked, replies, strict=True):
            if reply.status == 200 and mapping.is_final(reply.data):
                entry = mirror(source, job.link, reply.data, job.stored.record, job.stored.read_at)
                if job.state == "deleted":
                    job.note(filing=entry.origin.filing, retries_told=job.origin.retries)
                else:
                    entries[job.key] = entry
        await self._store.arun(
            linked.put_linked(self._store.settings, source.queue, list(entries.values()))
        )
        return [job for job in jobs if job.key not in entries]

    async def _reopen(self, jobs: list[_Job]) -> None:
        source = self._source
        await self.unfile(job.origin for job in jobs)
        edits = {j: j.stored.payload.kwargs for j in jobs if j.origin.edited and j.stored.payload}
        await source.try_many(
            [
                ("delete", f"{job.path}/{segment(key)}")
                for job in jobs
                for key in ("status", "result", *edits.get(job, ()))
            ]
        )
        await source.try_many([("put", job.path, fields) for job, fields in edits.items()])
        links: dict[Layout, dict[str, Any]] = {}
        for job in jobs:
            if (job.origin.is_old, job.origin.key) not in source.pending:
                link = {"_id": job.origin.resource}
                links.setdefault(source.layout_of(job.origin), {})[job.origin.key] = link
                source.pending[job.origin.is_old, job.origin.key] = job.link
            source.unexamined[job.key] = job.link
            job.note(filing=None, retries_told=job.origin.retries)
        await source.client.require_many([("put", to.pending, body) for to, body in links.items()])
        await self._save(jobs)

    async def _still_final(self, jobs: list[_Job]) -> list[_Job]:
        """One that has lost its status has been retried on the tree, and its link has to stay."""
        replies = await self._source.try_many([("get", f"{job.path}/status") for job in jobs])
        return [
            job
            for job, reply in zip(jobs, replies, strict=True)
            if (filing := job.origin.filing) and (filing.refused or reply.data == filing.status)
        ]

    async def _write_updates(self, jobs: list[_Job]) -> None:
        requests: list[Request] = []
        for job in jobs:
            updates = mapping.untold_updates(job.stored, job.origin)
            while some := dict(itertools.islice(updates, _UPDATES_AT_ONCE)):
                requests.append(("put", job.path, {"updates": some}, _AS_JOB))
            job.note(attempts_told=job.stored.record.attempts, log_told=len(job.stored.raw_log))
        await self._source.try_many(requests)

    async def _write_outcomes(self, jobs: list[_Job]) -> None:
        outcomes = {job: mapping.outcome_of(job.stored) for job in jobs}
        for is_last_try in (False, True):
            requests = [("put", job.path, body, _AS_JOB) for job, (body, _) in outcomes.items()]
            replies = await self._source.try_many(requests)
            for (job, (_, filing)), reply in zip(list(outcomes.items()), replies, strict=True):
                if reply.status < 300 or is_last_try or reply.status in (403, 404):
                    job.note(filing=replace(filing, refused=reply.status >= 300))
                    del outcomes[job]
                    continue
                # Whoever waits for the job has to hear something.
                problem = refusal("put", job.path, reply.status, reply.data)
                message = f"The server did not take the job's result: {problem}"
                logger.warning("%s: %s", job.stored.id, message)
                error = failures.make_error("BadResult", message, failures.BAD_RESULT)
                outcomes[job] = mapping.failure_of(error, job.stored.record.changed_at)

    async def _file(self, jobs: list[_Job], fresh: list[_Job]) -> None:
        source, is_fresh = self._source, set(fresh)
        requests: list[Request] = []
        lists: dict[tuple[int, str, Layout], dict[str, Any]] = {}
        targets = {job: mapping.meta_targets(job.stored) for job in jobs}
        existing = await self._existing({path for paths in targets.values() for path in paths})
        for job in jobs:
            origin, filing = job.origin, job.origin.filing or Filing()
            layout = source.layout_of(origin)
            if job in is_fresh or not origin.watched:
                last = {"updates": mapping.last_update(job.stored, filing.status)}
                requests.append(("put", job.path, last, _AS_JOB))
            in_meta = {
                "services": {layout.service: {"jobs": {origin.key: {"_id": origin.resource}}}}
            }
            requests += (("put", f"{at}/_meta", in_meta) for at in targets[job] if at in existing)
            for turn, path in enumerate(layout.lists_of(filing)):
                entries = lists.setdefault((turn, path, layout), {})
                entries[origin.key] = layout.filed_link(origin.resource)
        await source.try_many(requests)
        for (_, path, layout), entries in sorted(lists.items()):
            await source.ensure(path, layout)
            await source.client.require_many([("put", path, entries)])
        await self._unlink([job.link for job in jobs])

    async def _existing(self, paths: Collection[str]) -> set[str]:
        replies = await self._source.try_many([("head", path) for path in paths])
        return {path for path, reply in zip(paths, replies, strict=True) if reply.status == 200}

    async def _remove(self, jobs: list[tuple[Link, Origin]]) -> None:
        await self.unfile(origin for _, origin in jobs)
        await self._unlink([link for link, _ in jobs])

    async def _unlink(self, links: list[Link]) -> None:
        source, requests = self._source, []
        for link in links:
            # The key may lead to another job by now.
            if source.is_pending(link) or (link.is_old, link.key) not in source.pending:
                source.pending.pop((link.is_old, link.key), None)
                source.unexamined.pop(link.job_key, None)
                requests.append(("delete", source.pending_path(link)))
        for request, reply in zip(requests, await source.try_many(requests), strict=True):
            if reply.status == 403:
                raise refusal(*request, reply.status, reply.data)

    async def _save(self, jobs: list[_Job]) -> None:
        if told := {job.key: job.told for job in jobs if job.told}:
            await self._store.arun(linked.note_told(self._source.queue, told))
            for job in jobs:
                job.told = {}


def _possible_filings(origin: Origin) -> list[Filing]:
    """Another's worker files a job under its own local date."""
    filings = [origin.filing] if origin.filing and origin.filing.status else []
    if filings and origin.watched:
        with contextlib.suppress(OverflowError):
            day = date.fromisoformat(filings[0].day)
            filings += [replace(filings[0], day=str(day + timedelta(n))) for n in (-1, 1)]
    return filings
