"""Bringing jobs in line with the links in `pending`.

What happens to a link depends only on its job and its resource as they are now, so it does no
harm to hear of one twice, late or out of order.
"""

import itertools
import time

from msgspec.structs import replace

from queues.core import failures, limits, strict_json
from queues.core.records import FINISHED, Record
from queues.core.services import Filing
from queues.oada import mapping
from queues.oada.bridge.mirroring import entry_for, mirror
from queues.oada.bridge.source import Link, Source
from queues.oada.bridge.writing import Writer
from queues.oada.client import location_of, revision_of
from queues.oada.errors import may_pass, refusal
from queues.oada.mapping import Body
from queues.oada.server.messages import Reply
from queues.oada.tree import JOB_TYPE, entries_of
from queues.store import linked, registry, services
from queues.store.linked import Linked

BATCH = 500
# A tree PUT links an empty resource and fills it afterwards.
_TIME_TO_FILL = 3.0
_OLDEST_POLLED = 50


class Intake:
    def __init__(self, source: Source, writer: Writer) -> None:
        self._source, self._writer, self._store = source, writer, source.store
        self.backlog: set[str] = set()  # job keys to skip
        self.changed_at = time.monotonic()
        # All by job key.
        self._unready: dict[str, Link] = {}
        self._unready_since: dict[str, float] = {}
        self._running: dict[str, Link] = {}
        self._revisions: dict[str, int] = {}
        self._types: set[str] | None = None

    async def look_again(self) -> None:
        """A job's resource changes without its list hearing of it."""
        source = self._source
        for key, link in self._unready.items():
            source.unexamined.setdefault(key, link)
        self._unready.clear()
        if source.runs:
            return
        oldest = itertools.islice(source.pending.values(), _OLDEST_POLLED)
        followed = self._running | {link.job_key: link for link in oldest}
        requests = [("head", f"/{link.resource}") for link in followed.values()]
        heads = await source.client.request_many(requests)
        for (key, link), head in zip(followed.items(), heads, strict=True):
            if self._revisions.get(key) != revision_of(head):
                source.unexamined.setdefault(key, link)

    async def examine_some(self) -> None:
        source = self._source
        keys = list(itertools.islice(source.unexamined, BATCH))
        links = [source.unexamined.pop(key) for key in keys]
        # The records first: if one says that its outcome is written, the resource then shows it.
        records = await self._store.arun(linked.read_records(source.queue, keys))
        to_write, to_read = await self._sort(links, records)
        replies = await source.client.request_many([("get", f"/{k.resource}") for k in to_read])
        self._types = None  # read for each batch, after its jobs
        now, entries = await self._store.arun(registry.now()), []
        for link, reply in zip(to_read, replies, strict=True):
            record = records.get(link.job_key)
            if reply.status == 500:  # it may be this one job that the server trips over
                self._unready[link.job_key] = link
            elif may_pass(reply.status):
                raise refusal("get", f"/{link.resource}", reply.status, reply.data)
            elif not source.is_pending(link):
                entries.append(await self._after_unlinking(link, reply, record, now))
            elif not source.runs:
                entries.append(self._watch(link, reply, record, now))
            else:
                entries.append(await self._run(link, reply, record, now, to_write))
        changes = [entry for entry in entries if entry]
        for key in await self._store.arun(
            linked.put_linked(self._store.settings, source.queue, changes)
        ):
            self._revisions.pop(key, None)
            self._unready[key] = links[keys.index(key)]
        await self._writer.write(to_write, refile=source.runs)

    async def _sort(
        self, links: list[Link], records: dict[str, Record]
    ) -> tuple[list[str], list[Link]]:
        """The jobs that have news for the tree, and the links whose resources matter."""
        source, to_write, to_read, orphans = self._source, [], [], {}
        for link in links:
            record = records.get(link.job_key)
            origin = record.extra.origin if record else None
            if source.is_others(origin):
                continue
            if not (record and origin):
                to_read.append(link)
                continue
            if origin.source != source.id:
                orphans[link.job_key] = {"source": source.id, "domain": source.client.domain}
            has_ended = record.state in FINISHED or record.state == "deleted"
            stays = source.runs and source.is_pending(link)
            if origin.must_reopen or (has_ended and not origin.filing):
                to_write.append(link.job_key)
            elif has_ended or origin.watched or not (record.state == "running" or stays):
                to_read.append(link)
        await self._store.arun(linked.note_told(source.queue, orphans))
        return to_write, to_read

    async def _run(
        self, link: Link, reply: Reply, record: Record | None, now: int, to_write: list[str]
    ) -> Linked | None:
        source, body = self._source, _body_of(reply)
        origin = record.extra.origin if record else None
        filing = origin.filing if origin else None
        if self._is_no_job(link, body):
            return None
        if mapping.is_final(body) or (filing and filing.refused):
            # It is not run, only filed.
            to_write.append(link.job_key)
            is_known = filing and (filing.refused or filing.status == body["status"])
            return None if is_known else mirror(source, link, body, record, now)
        skip_at = source.info.skip_at
        if skip_at and origin and origin.skipped_at == skip_at:
            return None
        entry = entry_for(source, link, body, record)
        if link.job_key in self.backlog and not filing:
            self.backlog.discard(link.job_key)
            entry.origin = replace(entry.origin, watched=True, skipped_at=skip_at)
            return entry
        error = await self._refuse(link, reply, entry)
        if error and error.kind == mapping.MALFORMED and not link.fault and self._may_fill(link):
            return None
        self._unready_since.pop(link.job_key, None)
        if origin and filing:
            await self._writer.unfile([origin])
        attempts, log_size = (record.attempts, record.extra.log_size) if record else (0, 0)
        if error:
            entry.state, entry.attempts = "failure", (attempts := attempts + 1)
            entry.set_error(error)
        if link.fault:
            # As text, so that nothing in it can be taken for a link.
            config = {"entry": strict_json.encode(link.value).decode()[: limits.UPDATE]}
            told = {"service": source.info.name, "type": "", "config": config}
            await source.try_many([("put", f"/{link.resource}", told, {"content-type": JOB_TYPE})])
            entry.set_payload(mapping.payload_of(self._store.settings, told))
        entry.origin = replace(entry.origin, attempts_told=attempts, log_told=log_size)
        return entry

    async def _refuse(self, link: Link, reply: Reply, entry: Linked) -> failures.Error | None:
        """Why the job cannot be run."""
        body, name = _body_of(reply), self._source.info.name
        fault = link.fault or mapping.fault_of(body)
        if not link.fault and reply.status != 200:
            fault = f"The job {link.resource} cannot be read: the server answers {reply.status}."
        if fault:
            return failures.make_error("MalformedJob", fault, mapping.MALFORMED)
        if entry.is_cut:
            limit = limits.describe_size(self._store.settings.max_payload)
            message = f"The job is over the limit of {limit}, or is nested too deeply."
            return failures.make_error("BadPayload", message, failures.BAD_PAYLOAD)
        if self._types is None:
            self._types = await self._store.arun(services.known_types(name))
        if body["type"] not in self._types:
            known = ", ".join(sorted(self._types)) or "none"
            message = f"The service {name} has no type {body['type']!r:.200}. It has {known}."
            return failures.make_error("UnknownType", message, mapping.UNKNOWN_TYPE)
        return None

    def _may_fill(self, link: Link) -> bool:
        since = self._unready_since.setdefault(link.job_key, time.monotonic())
        if is_early := time.monotonic() < since + _TIME_TO_FILL:
            self._unready[link.job_key] = link
        return is_early

    def _is_no_job(self, link: Link, body: Body) -> bool:
        """Such a resource is neither copied nor written to."""
        source, slot = self._source, (link.is_old, link.key)
        if link.is_old and not source.layout.is_old:
            # Beside the current layout's lists, `jobs` may link to anything.
            if mapping.fault_of(body) or body["service"] != source.info.name:
                if entries_of(body) or not self._may_fill(link):
                    del source.pending[slot]
                return True
        elif mapping.is_part_of_tree(body):
            fault = "The entry links to a part of the tree, not to a job."
            other = source.stand_in(link.key, {"link": link.resource}, link.is_old, fault)
            source.pending[slot] = source.unexamined[other.job_key] = other
            return True
        return False

    def _watch(self, link: Link, reply: Reply, record: Record | None, now: int) -> Linked | None:
        body, revision = _body_of(reply), revision_of(reply)
        if record and self._revisions.get(link.job_key) == revision:
            return None
        if self._is_no_job(link, body):
            return None
        self._revisions[link.job_key], self.changed_at = revision, time.monotonic()
        if record and (
            reply.status == 404 or (mapping.is_final(body) and not _shows(record, body))
        ):
            return None
        entry = mirror(self._source, link, body, record, now)
        self._running.pop(link.job_key, None)
        if entry.state == "running":
            self._running[link.job_key] = link
        return entry

    async def _after_unlinking(
        self, link: Link, reply: Reply, record: Record | None, now: int
    ) -> Linked | None:
        source, body = self._source, _body_of(reply)
        for known in (self._revisions, self._running, self._unready_since):
            known.pop(link.job_key, None)
        self.changed_at = time.monotonic()
        if mapping.is_final(body):
            if mapping.is_part_of_tree(body) or (record and not _shows(record, body)):
                return None
            return _noting_who(link, record, mirror(source, link, body, record, now))
        origin = record.extra.origin if record else None
        if not (record and origin) or origin.filing:
            return None
        # The list's changes may be behind, so the list itself has the last word.
        (there,) = await source.try_many([("head", source.pending_path(link))])
        if location_of(there) == link.resource and there.status == 200:
            source.pending[link.is_old, link.key] = self._unready[link.job_key] = link
            return None
        origin = replace(origin, filing=Filing())
        return _noting_who(
            link, record, Linked(link.job_key, "cancelled", origin, record.changed_at)
        )


def _noting_who(link: Link, record: Record | None, entry: Linked) -> Linked:
    """The audit trail is in SQL, which a bridge may not have, so the job itself says who it was."""
    if entry.state == "cancelled" and not (record and record.state == "cancelled"):
        who = strict_json.storable(link.removed_by, 200)
        entry.cancelled_by = f"{who} through OADA" if who else "an OADA client"
    return entry


def _body_of(reply: Reply) -> Body:
    return reply.data if reply.status == 200 and isinstance(reply.data, dict) else {}


def _shows(record: Record, body: Body) -> bool:
    """Whether the job is to show this outcome: not if it is deleted, or has it of its own run."""
    origin = record.extra.origin
    filing = origin.filing if origin and not origin.watched else None
    return record.state != "deleted" and not (filing and filing.status == body["status"])
