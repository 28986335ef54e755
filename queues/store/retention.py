"""Removing the jobs that are no longer to be kept. Any number of processes may do so at once."""

import msgspec

from queues.conf import Settings
from queues.core.query import JobQuery
from queues.core.records import State
from queues.core.times import DAY, SECOND
from queues.store import registry
from queues.store.calls import Operation, Shared, ask
from queues.store.changing import expire_jobs
from queues.store.health import read_health
from queues.store.listing import find_jobs
from queues.store.summaries import QueueSummary, summarize_queues

_ROUND = 2000

_RAISED = Shared("retention")
_RAISABLE = (
    *("keep_finished", "keep_finished_count", "keep_finished_at_least"),
    *("keep_deleted", "keep_oada_changes"),
)
_RAISE_LASTS = 7 * DAY


def with_others_raises(settings: Settings) -> Operation[Settings]:
    """A process that was left at a default must not remove what another was told to keep."""
    now, defaults = (yield from registry.now()), Settings()
    fields = yield from ask(("HGETALL", _RAISED))
    raised = dict(zip(map(bytes.decode, fields[::2]), fields[1::2], strict=True))
    adopted = {}
    for name in _RAISABLE:
        own, default = getattr(settings, name), getattr(defaults, name)
        if own > default:
            # A store that is full refuses this, and retention is then needed all the more.
            yield [("HSET", _RAISED, name, msgspec.json.encode((own, now)))]
        elif own == default and name in raised:
            value, since = msgspec.json.decode(raised[name])
            if now - since < _RAISE_LASTS:
                adopted[name] = value
    return msgspec.structs.replace(settings, **adopted)


def enforce_retention(settings: Settings) -> Operation[int]:
    """One bounded round. Returns how many jobs it removed; call it again until that is 0."""
    short_of_memory = (yield from read_health()).is_nearly_full
    at_least = 0 if short_of_memory else settings.keep_finished_at_least
    removed = 0
    for queue in (yield from summarize_queues()):
        rules: list[tuple[State, float, int]] = [("deleted", settings.keep_deleted, 0)]
        for state in ("success", "cancelled"):
            rules.append((state, max(settings.keep_finished, at_least), 0))
            rules.append((state, at_least, settings.keep_finished_count))
        for rule in rules:
            removed += yield from _expire(settings, queue, *rule)
    return removed


def _expire(
    settings: Settings, queue: QueueSummary, state: State, age: float, keep: int
) -> Operation[int]:
    """Remove jobs older than `age`, the oldest first, while more than `keep` are left."""
    surplus = queue.counts[state] - keep
    if surplus <= 0:
        return 0
    # A subscriber to the feed has to find the jobs that it has yet to hear of.
    before = min(queue.read_at - round(age * SECOND), queue.feed_since or queue.read_at)
    query = JobQuery(states=(state,), only_queues=(queue.name,), until=before)
    page = yield from find_jobs(
        query, settings.masker, limit=min(surplus, _ROUND), oldest_first=True
    )
    keys = [job.key for job in page.jobs]
    return len((yield from expire_jobs(queue.name, keys, state, before, keep)).changed)
