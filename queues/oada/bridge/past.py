"""Copying the outcomes that a watched service has filed, and that we did not see happen."""

import contextlib
from collections.abc import AsyncIterator
from datetime import date

from queues.core.times import DAY, SECOND
from queues.oada import mapping
from queues.oada.bridge.mirroring import mirror
from queues.oada.bridge.source import Link, Source
from queues.oada.client import revision_of
from queues.oada.tree import Layout, entries_of
from queues.store import linked, registry, services

_BATCH = 200


async def copy_past(source: Source, progress: services.Progress) -> AsyncIterator[None]:
    """The latest days first. It yields after each batch, so that live jobs need not wait."""
    store, days = source.store, await _days(source)
    paths = [layout.day(status, day) for day, status, layout in days]
    heads = await source.try_many([("head", path) for path in paths])
    progress.days = {path: progress.days[path] for path in paths if path in progress.days}
    for (day, status, layout), path, head in zip(days, paths, heads, strict=True):
        if head.status != 200 or progress.days.get(path) == revision_of(head):
            continue
        (reply,) = await source.try_many([("get", path)])
        entries = (
            sorted(entries_of(reply.data).items(), reverse=True) if reply.status == 200 else []
        )
        if status == "success":
            del entries[store.settings.keep_finished_count :]
        for first in range(0, len(entries), _BATCH):
            links = [
                source.link(*entry, layout.is_old) for entry in entries[first : first + _BATCH]
            ]
            await _copy(source, [link for link in links if not link.fault], status, day)
            yield
        progress.days[path] = revision_of(reply)
        await store.arun(services.put_progress(source.info.name, source.id, progress))


async def _days(source: Source) -> list[tuple[str, str, Layout]]:
    """Successes only as far back as retention would keep them."""
    now = await source.store.arun(registry.now())
    kept = round(source.store.settings.keep_finished * SECOND)
    earliest = {"success": mapping.day_of(max(now - kept, DAY)), "failure": "1970-01-02"}
    lists = [(s, Layout(source.info.name, old)) for s in mapping.FINAL for old in (False, True)]
    requests = [("get", f"{layout.outcomes(status)}/day-index") for status, layout in lists]
    days = []
    for (status, layout), reply in zip(lists, await source.try_many(requests), strict=True):
        for day in entries_of(reply.data if reply.status == 200 else None):
            with contextlib.suppress(ValueError):
                if earliest[status] <= day == str(date.fromisoformat(day)):
                    days.append((day, status, layout))
    return sorted(days, reverse=True)


async def _copy(source: Source, links: list[Link], status: str, day: str) -> None:
    store = source.store
    records = await store.arun(linked.read_records(source.queue, [k.job_key for k in links]))
    wanted = []
    for link in links:
        record = records.get(link.job_key)
        origin = record.extra.origin if record else None
        if record and origin:
            is_ours_to_tell = origin.must_reopen or record.state == "deleted"
            if is_ours_to_tell or not origin.filing or origin.filing.status == status:
                continue
        if not (source.is_pending(link) or link.job_key in source.unexamined):
            wanted.append(link)
    replies = await source.try_many([("get", f"/{link.resource}") for link in wanted])
    now = await store.arun(registry.now())
    entries = []
    for link, reply in zip(wanted, replies, strict=True):
        if reply.status == 200 and isinstance(reply.data, dict):
            # A job that was retried stays in its first list too, and its status tells which holds.
            body = {"status": status, **reply.data}
            if body["status"] == status and not mapping.is_part_of_tree(body):
                entries.append(mirror(source, link, body, records.get(link.job_key), now, day))
    await store.arun(linked.put_linked(store.settings, source.queue, entries))
