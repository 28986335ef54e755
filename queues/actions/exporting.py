"""Exports of the jobs that match a query: for spreadsheets, for programs, and as a backup."""

import tempfile
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec.structs import replace

from queues.actions.actors import Actor
from queues.actions.audit import audited
from queues.actions.finding import pages, whole_jobs
from queues.actions.job_documents import JobDocument, Presenter, UpdateDocument
from queues.core import limits, strict_json
from queues.core.query import JobQuery
from queues.core.records import NO_EXTRA, Extra, StoredJob, WholeJob
from queues.core.spreadsheet import cell_of, csv_text
from queues.core.updates import decode_updates
from queues.store import get_store, layout, listing, registry

# A backup is JSON Lines too, but unmasked and with all that `importing` needs.
Format = Literal["csv", "jsonl", "backup"]

_COLUMNS = (
    *("id", "task", "queue_name", "state", "args", "kwargs", "result", "error", "error_kind"),
    *("priority", "attempts", "enqueued_at", "run_after", "started_at", "finished_at", "run_time"),
)
_CHUNK = 256 * limits.KIB
_CATCH_UP_ROUNDS = 5


class Backup(msgspec.Struct, omit_defaults=True, gc=False):
    """What the store keeps of a job beyond its document."""

    format: int
    arg_names: list[str] = []
    extra: Extra = NO_EXTRA
    needs: tuple[str, ...] = ()
    former_secrets: list[str] = []


class ExportedJob(JobDocument, gc=False):
    updates: list[UpdateDocument]
    backup: Backup | None = None  # None when the job is masked


class Export:
    """Checks the permission and writes the audit record. Iterating gives the file in pieces.

    It has the jobs that existed when it began, each once, the oldest first.
    """

    def __init__(self, actor: Actor, query: JobQuery, format: Format, search: str) -> None:
        """`search` is the query in words."""
        self._presenter = Presenter(actor, unmasked=format == "backup")
        self._query, self._format = actor.narrow(query), format
        store = get_store()
        self._began = store.run(registry.now())
        self.total = store.run(listing.count_jobs(self._query, store.settings.masker))
        self.written = 0
        self.extension = "csv" if format == "csv" else "jsonl"
        self.content_type = "text/csv; charset=utf-8" if format == "csv" else "application/jsonl"
        with audited(actor, "export", store.settings.masker.text(search), format=format) as entry:
            entry.total = self.total

    def __iter__(self) -> Iterator[bytes]:
        is_csv = self._format == "csv"
        chunk = bytearray(csv_text([_COLUMNS]).encode() if is_csv else b"")
        encode = self._csv_line if is_csv else self._json_line
        for job in self._jobs(logs=not is_csv and self._presenter.shows_payloads):
            chunk += encode(job)
            self.written += 1
            if len(chunk) >= _CHUNK:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)

    def _jobs(self, logs: bool) -> Iterator[WholeJob]:
        """A job that changes state meanwhile moves to the end of the walk, written or not."""
        query, states = self._query, self._query.wanted_states
        with tempfile.TemporaryFile("w+") as written:

            def take(rows: list[StoredJob]) -> Iterator[WholeJob]:
                for job in whole_jobs(rows, logs=logs):
                    if job.record.state in states:
                        written.write(job.id + "\n")
                        yield job

            after = self._began + 1
            for rows in pages(replace(query, until=min(query.until or after, after))):
                yield from take(rows)
            changed = replace(query, since=max(query.since or after, after))
            for round_ in range(_CATCH_UP_ROUNDS):
                missed = {
                    row.id: row
                    for rows in pages(changed)
                    for row in rows
                    if row.record.enqueued_at < after
                }
                if missed:
                    written.seek(0)
                    for line in written:
                        missed.pop(line[:-1], None)
                # A job can slip past one round too, by changing just as that round reads.
                if round_ and not missed:
                    return
                yield from take(list(missed.values()))

    def _json_line(self, job: WholeJob) -> bytes:
        backup = None
        if self._format == "backup":
            arg_names = job.payload.names if job.payload else []
            former = job.payload.former_secrets if job.payload else []
            backup = Backup(layout.FORMAT, arg_names, job.record.extra, job.needs, former)
        updates = self._presenter.updates(job, decode_updates(job.raw_log)) if job.raw_log else []
        document = self._presenter.job_as(ExportedJob, job, updates=updates, backup=backup)
        return strict_json.encode(document) + b"\n"

    def _csv_line(self, job: WholeJob) -> bytes:
        document = self._presenter.job(job)
        error = document.error
        derived = {
            "error": error and f"{error.type}: {error.message}".removesuffix(": "),
            "error_kind": error and error.kind,
        }
        values = (
            derived[name] if name in derived else getattr(document, name) for name in _COLUMNS
        )
        return csv_text([map(cell_of, values)]).encode()
