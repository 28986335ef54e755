"""Random operations against the store, each maybe sent twice, beside a model of what must hold."""

import secrets
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

import msgspec
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from queues.core import failures, names, outcomes
from queues.core.records import FINISHED, decode_record
from queues.core.updates import encode_update
from queues.store import dependencies, feed, layout, registry, working
from queues.store.changing import Change, change_jobs
from queues.store.enqueueing import enqueue, keys_for
from tests.store.test_changes import enforce_retention
from tests.support.holding import Holder, counts, find_all
from tests.support.tasks import aecho, echo

HOUR = 3600 * 10**6
UNFINISHED = ("scheduled", "queued", "running")
ERRORS = [failures.make_error("A", "a"), failures.make_error("B", "b", "kind")]
twice = st.booleans()


@dataclass
class Modelled:
    state: str
    unique: str
    delayed: bool
    needs: set = field(default_factory=set)
    holder: str = ""
    token: int = 0
    losses: int = 0
    cancelling: bool = False
    former: str = ""

    def wait(self, delayed):
        self.delayed = delayed
        self.state = "scheduled" if delayed or self.needs else "queued"


def expected_members(key, record):
    extra, since = record.extra, b"\0" + layout.stamp(record.changed_at)
    name = {"running": record.holder, "deleted": extra.deleted_by}.get(record.state, record.task)
    members = [(layout.STATE_CODES[record.state] + name).encode() + since]
    due = layout.stamp(layout.FOREVER if extra.waits else record.due_at)
    if record.state == "queued":
        members.append(
            b"O" + bytes([100 - record.priority]) + due + layout.stamp(record.enqueued_at)
        )
    if record.state == "scheduled":
        members.append(b"D" + due + layout.stamp(record.enqueued_at))
    if record.state == "failure":
        members.append(b"G" + extra.fingerprint.encode() + since)
        members += [b"K" + extra.kind.encode() + since] if extra.kind else []
    return {member + key.encode() for member in members}


class StoreMachine(RuleBasedStateMachine):
    def __init__(self, configure, client):
        super().__init__()
        self.configure, self.client = configure, client
        self.store = configure(prefix=secrets.token_hex(4), max_deliveries=2)
        self.keys = dict(
            zip(
                layout.QUEUE_KEYS,
                layout.queue_keys(self.store.settings.prefix, "default"),
                strict=True,
            )
        )
        self.store.run(registry.register_queue("default"))
        self.holders = {name: Holder(self.store, name, lease=3600) for name in ("a/1", "b/1")}
        self.jobs = {}
        self.attempts = []  # (holder, key, token), the stale ones too

    def send(self, make_operation, again):
        """`again` is a replay after a lost reply. Its answer is the one that counts."""
        if again:
            self.store.run(make_operation())
        return self.store.run(make_operation())

    def pick(self, data, items):
        return list(items)[data.draw(st.integers(0, 999)) % len(items)]

    def is_taken(self, unique):
        return unique and any(
            job.unique == unique and job.state in UNFINISHED for job in self.jobs.values()
        )

    @rule(
        data=st.data(),
        task=st.sampled_from([echo, aecho]),
        priority=st.sampled_from([0, 7]),
        delayed=st.sampled_from([False, False, True]),
        unique=st.sampled_from([False, False, "x", "y"]),
        size=st.sampled_from([1, 2000]),
        depends=st.sampled_from([0, 0, 1, 2]),
        again=twice,
    )
    def enqueue(self, data, task, priority, delayed, unique, size, depends, again):
        needs = {self.pick(data, self.jobs) for _ in range(depends if self.jobs else 0)}
        prepared = task.using(
            priority=priority,
            run_after=timedelta(hours=delayed),
            unique=unique,
            depends_on=[names.job_id("default", key) for key in needs],
        ).prepare("x" * size)
        (key,) = keys_for([prepared])
        stand_ins = self.send(lambda: enqueue([prepared], [key]), again)
        if self.is_taken(prepared.unique):
            assert self.jobs[stand_ins[key][-names.KEY_LENGTH :]].unique == prepared.unique
            return
        unmet = {
            each
            for each in needs
            if "success" not in (self.jobs[each].state, self.jobs[each].former)
        }
        self.jobs[key] = Modelled("", prepared.unique, delayed, unmet)
        self.jobs[key].wait(delayed)
        self.pass_on_the_feed(again)

    @rule(name=st.sampled_from(["a/1", "b/1"]), room=st.integers(1, 3))
    def claim(self, name, room):
        queued = [key for key, job in self.jobs.items() if job.state == "queued"]
        claimed = self.holders[name].claim(room)
        assert len(claimed) == min(room, len(queued))
        for key in claimed:
            assert key in queued
            job, token = self.jobs[key], self.holders[name].records[key].started_at
            job.state, job.holder, job.token = "running", name, token
            self.attempts.append((name, key, token))

    @precondition(lambda self: self.attempts)
    @rule(
        data=st.data(),
        verdict=st.sampled_from(["success", "failure", "retry", "release", "snooze", "lost"]),
        error=st.sampled_from(ERRORS),
        again=twice,
    )
    def finish(self, data, verdict, error, again):
        name, key, token = self.pick(data, self.attempts[-4:])
        outcome = outcomes.failed(key, token, 5, error)
        if verdict not in ("failure", "retry"):
            outcome = outcomes.Outcome(key, token, verdict, 5, "[1]" * (verdict == "success"))
        request = working.new_exchange(self.store.settings, "default", name, 0)
        request.outcomes = [msgspec.structs.replace(outcome, verdict=verdict, delay=HOUR)]
        request.reports = [
            outcomes.Report(key, token, -1, encode_update("info", "x" * 5000, None, 1).decode())
        ]
        self.send(lambda: working.exchange("default", request), again)
        job = self.jobs.get(key)
        if job and (job.state, job.holder, job.token) == ("running", name, token):
            self.settle(key, verdict)
        self.pass_on_the_feed(again)

    def settle(self, key, verdict):
        job = self.jobs[key]
        if job.cancelling and verdict not in ("success", "failure"):
            job.state = "cancelled"
        elif verdict in FINISHED:
            job.state = verdict
        elif verdict == "lost":
            job.losses += 1
            job.state = "failure" if job.losses >= 2 else "queued"
        else:
            job.wait(delayed=verdict != "release")
        job.cancelling = False
        if verdict == "success":
            for other in self.jobs.values():
                other.needs.discard(key)
                if other.state == "scheduled":
                    other.wait(other.delayed)

    @rule(name=st.sampled_from(["a/1", "b/1"]))
    def end_lease(self, name):
        self.client.zadd(self.keys["leases"], {name: 1}, xx=True)
        Holder(self.store, "reaper/1").exchange()
        for key, job in self.jobs.items():
            if (job.state, job.holder) == ("running", name):
                self.settle(key, "lost")
        self.pass_on_the_feed(False)

    @precondition(lambda self: self.jobs)
    @rule(
        data=st.data(),
        verb=st.sampled_from(["retry", "cancel", "delete", "restore", "purge"]),
        again=twice,
    )
    def operate(self, data, verb, again):
        key = self.pick(data, self.jobs)
        job, change = self.jobs[key], Change(verb, "tester")
        self.send(lambda: change_jobs(change, [("default", key)]), again)
        if (
            verb == "retry"
            and job.state in ("failure", "cancelled")
            and not self.is_taken(job.unique)
        ):
            job.losses = 0
            job.wait(delayed=False)
        elif verb == "retry" and job.state == "scheduled" and not job.needs:
            job.wait(delayed=False)
        elif verb == "cancel" and job.state in UNFINISHED:
            job.cancelling = job.state == "running"
            job.state = "running" if job.cancelling else "cancelled"
        elif verb == "delete" and job.state not in ("running", "deleted"):
            job.former, job.state = job.state, "deleted"
        elif verb == "restore" and job.state == "deleted":
            if not (job.former in UNFINISHED and self.is_taken(job.unique)):
                job.state, job.former = job.former, ""
                if job.state == "scheduled":
                    job.wait(job.delayed)
        elif verb == "purge" and job.state != "running":
            del self.jobs[key]
        self.pass_on_the_feed(again)

    def pass_on_the_feed(self, again):
        seen = None
        while (
            found := self.store.run(feed.consume("default", layout.DEPENDANTS_FEED, "me", 30, seen))
        ).events:
            self.send(lambda: dependencies.handle_events("default", found.events), again)
            seen = found.cursor
        Holder(self.store, "promoter/1").exchange()

    @invariant()
    def every_index_and_count_agrees_with_the_jobs(self):
        raw = self.client.hgetall(self.keys["records"])
        records = {key.decode(): decode_record(value) for key, value in raw.items()}
        assert {key: record.state for key, record in records.items()} == {
            k: job.state for k, job in self.jobs.items()
        }
        assert set(self.client.hkeys(self.keys["payloads"])) == raw.keys()

        members = {
            each for each in self.client.zrange(self.keys["index"], 0, -1) if each[:1] != b"F"
        }
        needs = {
            f"N{key}default.{needed}".encode()
            for key, job in self.jobs.items()
            for needed in job.needs
        }
        assert members == needs.union(*(expected_members(*each) for each in records.items()))
        assert counts(self.store) == Counter(job.state for job in self.jobs.values())
        assert {job.key for job in find_all(self.store, limit=3)} == {
            key for key, job in self.jobs.items() if job.state != "deleted"
        }

        unfinished = {key: job for key, job in self.jobs.items() if job.state in UNFINISHED}
        owners = {
            job.unique.encode(): f"{key}default".encode()
            for key, job in unfinished.items()
            if job.unique
        }
        assert self.client.hgetall(self.keys["uniques"]) == owners
        holders = {job.holder.encode() for job in unfinished.values() if job.state == "running"}
        assert set(self.client.zrange(self.keys["leases"], 0, -1)) == holders

    def teardown(self):
        for name in self.holders:
            self.end_lease(name)
        self.store.run(change_jobs(Change("delete"), [("default", key) for key in self.jobs]))
        for _ in range(2):
            self.pass_on_the_feed(False)
            enforce_retention(self.configure(keep_deleted=0))
        left = {name for name, key in self.keys.items() if self.client.exists(key)}
        assert left <= {"control", "tally", "figures", "feed"}
        assert self.client.xlen(self.keys["feed"]) == 0
        self.configure(keep_deleted=86400)


def test_the_store_follows_its_model(store, configure, redis_server):
    run_state_machine_as_test(
        lambda: StoreMachine(configure, redis_server.client),
        settings=settings(max_examples=100, stateful_step_count=60),
    )
