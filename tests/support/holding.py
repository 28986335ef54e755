"""Driving the store by hand, as a worker would."""

from queues.core import failures, outcomes
from queues.core.options import NO_POLICY
from queues.core.query import JobQuery
from queues.store import listing, summaries, working
from queues.store.changing import Change, change_jobs


class Holder:
    def __init__(self, store, name="test/1", queue="default", lease=30):
        self.store, self.name, self.queue, self.lease = store, name, queue, lease
        self.records = {}

    def exchange(self, room=0, **fields):
        request = working.new_exchange(self.store.settings, self.queue, self.name, self.lease)
        request.room = request.thread_room = room
        for name, value in fields.items():
            setattr(request, name, value)
        reply = self.store.run(working.exchange(self.queue, request))
        self.records.update(zip(reply.keys, reply.records, strict=True))
        return reply

    def claim(self, room=working.BATCH):
        return self.exchange(room).keys

    def outcome(self, key, verdict):
        return outcomes.Outcome(key, self.records[key].started_at, verdict)

    def succeed(self, *keys, result=None):
        done = [
            outcomes.succeeded(k, self.records[k].started_at, 1000, result, 10**6) for k in keys
        ]
        return self.exchange(outcomes=done).refused

    def fail(self, *keys, error=None, policy=NO_POLICY):
        error = error or failures.make_error("ValueError", "it broke")
        done = [outcomes.raised(key, self.records[key], 1000, error, policy) for key in keys]
        return self.exchange(outcomes=done).refused

    def succeed_all(self):
        while keys := self.claim():
            self.succeed(*keys)

    def fail_all(self, error=None):
        while keys := self.claim():
            self.fail(*keys, error=error)


def change(store, verb, *jobs, **fields):
    located = [(job.queue_name, job.key) for job in jobs]
    return store.run(change_jobs(Change(verb, "tester", **fields), located))


def counts(store, queue="default"):
    found = store.run(summaries.summarize_queue(queue)).counts
    return {state: count for state, count in found.items() if count}


def find_all(store, query=None, **options):
    jobs, cursor = [], None
    while True:
        page = store.run(
            listing.find_jobs(query or JobQuery(), store.settings.masker, cursor=cursor, **options)
        )
        jobs += page.jobs
        if not (cursor := page.next):
            return jobs
