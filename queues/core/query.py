"""The one filter behind lists, counts, exports and bulk actions."""

from collections.abc import Iterator
from typing import Any

import msgspec

from queues.core import strict_json
from queues.core.masking import MASK, Masker
from queues.core.records import STATES, Record, State, StoredJob


class JobQuery(msgspec.Struct, frozen=True, omit_defaults=True):
    """A job matches if it meets every field that is set, and any one value of a tuple.

    `arguments` and `words` are the exception: all of their values must be found.
    Letter case never matters.
    """

    ids: tuple[str, ...] = ()
    states: tuple[State, ...] = ()
    queues: tuple[str, ...] = ()
    only_queues: tuple[str, ...] | None = None  # a limit on access, so letter case does matter
    tasks: tuple[str, ...] = ()  # whole names, or their last dotted parts
    groups: tuple[str, ...] = ()  # error fingerprints
    kinds: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()  # parts of the error line
    workers: tuple[str, ...] = ()  # the worker that runs the job, or ran it last
    deleted_by: tuple[str, ...] = ()  # ids of actions
    uniques: tuple[str, ...] = ()  # unique keys, which Yerbie's tokens are; letter case matters
    since: int | None = None  # the job entered its state at or after this instant
    until: int | None = None  # and before this one
    arguments: tuple[tuple[str, str], ...] = ()  # (name, value), at any depth
    words: tuple[str, ...] = ()  # text in the task's name, the arguments or the error line

    @property
    def wanted_states(self) -> tuple[State, ...]:
        if self.states:
            return self.states
        if self.deleted_by:
            return ("deleted",)
        if self.ids:
            return (*STATES, "deleted")
        return ("failure",) if self.groups or self.kinds or self.errors else STATES

    @property
    def reads_arguments(self) -> bool:
        return bool(self.arguments or self.words or self.uniques)

    @property
    def reads_payloads(self) -> bool:
        """Whether the answer tells of arguments, or of error messages, which often quote them."""
        return self.reads_arguments or bool(self.errors)

    def has_queue(self, name: str) -> bool:
        if self.only_queues is not None and name not in self.only_queues:
            return False
        return not self.queues or is_among(name, self.queues)

    def has_task(self, name: str) -> bool:
        dotted = "." + name.lower()
        return not self.tasks or any(dotted.endswith("." + task.lower()) for task in self.tasks)

    def has_worker(self, holder: str) -> bool:
        # A holder is named `<worker>/<process>`.
        return not self.workers or is_among(holder.partition("/")[0], self.workers)

    def matches(self, job: StoredJob, masker: Masker) -> bool:
        """Masked values never match, or a search could be used to guess them."""
        if self.errors or self.words:
            masker = masker.knowing(job.payload)
        if not (self.has_queue(job.queue_name) and self.matches_record(job.record, masker)):
            return False
        if not self.reads_arguments:
            return True
        named = job.payload.named() if job.payload else []
        leaves = [leaf for name, value in named for leaf in _leaves(name, value, masker)]
        if any((name.lower(), value.lower()) not in leaves for name, value in self.arguments):
            return False
        if not self.words:
            return True
        error_line = masker.text(job.record.extra.error_line)
        text = "\n".join([job.record.task, error_line, *(value for _, value in leaves)]).lower()
        return all(word.lower() in text for word in self.words)

    def matches_record(self, record: Record, masker: Masker) -> bool:
        extra = record.extra
        return (
            record.state in self.wanted_states
            and self.has_task(record.task)
            and self.has_worker(record.holder)
            and (self.since is None or record.changed_at >= self.since)
            and (self.until is None or record.changed_at < self.until)
            and (not self.groups or is_among(extra.fingerprint, self.groups))
            and (not self.uniques or extra.unique.removeprefix(f"{record.task} ") in self.uniques)
            and (not self.kinds or is_among(extra.kind, self.kinds))
            and (not self.deleted_by or is_among(extra.deleted_by, self.deleted_by))
            and (
                not self.errors
                or any(
                    each.lower() in masker.text(extra.error_line).lower() for each in self.errors
                )
            )
        )


def is_among(name: str, wanted: tuple[str, ...]) -> bool:
    return name.lower() in map(str.lower, wanted)


def _leaves(name: str, value: Any, masker: Masker) -> Iterator[tuple[str, str]]:
    """Every scalar as lower-case text, under the nearest name above it."""
    if name and masker.is_secret(name):
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item, masker)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item, masker)
    elif isinstance(value, str):
        yield name.lower(), masker.text(value).replace(MASK, "").lower()
    else:
        yield name.lower(), strict_json.encode(value).decode()
