"""Where a rule stands: how far it has read the feeds, what it has gathered, what is to be sent.

A ledger is read, changed here, and stored only if nobody else has changed it meanwhile. Bulky
parts, which are messages and rows, are stored beside it in the same step.
"""

import random
from typing import Literal

import msgspec

from queues.core import limits, names, strict_json
from queues.core.reporting.destinations import Destination
from queues.core.reporting.messages import Group, Message
from queues.core.reporting.rules import Report, Rule
from queues.core.schedules import UNDECLARED_AFTER
from queues.core.times import DAY, MINUTE, SECOND

RULES = 200
BACKLOG_BYTES = 64 * limits.MIB
BACKLOG_MESSAGES = 100_000
GIVE_UP_AFTER = 3 * DAY
LONGEST_BACKOFF = 5 * MINUTE
_TRIES_WHEN_REFUSED = 3

# A report's rows have an outbox of their own, so that neither destination holds up the other.
Lane = Literal["main", "rows"]
Status = Literal["active", "paused", "orphaned"]
LANES: tuple[Lane, ...] = ("main", "rows")


class Outbox(msgspec.Struct, omit_defaults=True):
    """Messages are numbered, and sent in order by one process at a time."""

    first: int = 0
    end: int = 0
    size: int = 0
    holder: str = ""
    leased_until: int = 0
    due_at: int = 0
    tries: int = 0  # failed ones, of the first message
    failing_since: int = 0
    problem: str = ""  # of the latest try, if that failed
    delivered: int = 0
    delivered_at: int = 0
    given_up: int = 0

    @property
    def waiting(self) -> int:
        return self.end - self.first

    @property
    def is_full(self) -> bool:
        return self.size >= BACKLOG_BYTES or self.waiting >= BACKLOG_MESSAGES

    @property
    def free_at(self) -> int:
        return max(self.due_at, self.leased_until)


class Tally(msgspec.Struct):
    group: Group
    due_at: int  # until then, like jobs are only counted
    window: int


class Run(msgspec.Struct, omit_defaults=True):
    number: int
    since: int = 0
    until: int = 0  # 0 while it gathers rows
    rows: int = 0
    size: int = 0
    parts: int = 0
    headings: list[str] = []
    was_full: bool = False
    delivery: Literal["none", "waiting", "sent", "given up"] = "none"


class Ledger(msgspec.Struct, omit_defaults=True):
    id: str
    rule: Rule
    since: int  # jobs that ended before this are none of its business
    paused: bool = False
    # For a rule in code: when each version of it was first and last declared by a worker.
    versions: dict[str, tuple[int, int]] = {}
    declared_at: int = 0
    seen: dict[str, tuple[int, ...]] = {}  # by queue, the position in its feed
    outboxes: dict[Lane, Outbox] = {}

    tallies: dict[str, Tally] = {}
    told_at: int = 0

    next_at: int = 0
    runs: list[Run] = []  # past ones, the oldest first
    # The run that ends at `next_at`, and the one after it, for jobs that ended since.
    gathering: list[Run] = []

    @property
    def in_code(self) -> bool:
        return bool(self.declared_at)

    @property
    def outbox(self) -> Outbox:
        return self.outbox_of("main")

    def outbox_of(self, lane: Lane) -> Outbox:
        return self.outboxes.setdefault(lane, Outbox())

    def destination(self, lane: Lane) -> Destination | None:
        if lane == "main":
            return self.rule.to
        return self.rule.on_rows if isinstance(self.rule, Report) else None

    def is_orphaned(self, now: int) -> bool:
        """It was in code, but no running worker has it."""
        return self.in_code and now - self.declared_at > UNDECLARED_AFTER

    def status(self, now: int) -> Status:
        return "orphaned" if self.is_orphaned(now) else "paused" if self.paused else "active"

    @property
    def latest_runs(self) -> list[Run]:
        """The current one, and then the past ones."""
        return [*self.gathering[:1], *reversed(self.runs)]

    def is_held(self, now: int) -> bool:
        """Whether nothing is to be sent. An orphaned notification sends what it still owes."""
        return self.paused or (isinstance(self.rule, Report) and self.is_orphaned(now))

    def series(self, name: str | int) -> str:
        """What the names of a lane's messages, or of a run's parts, start with."""
        return f"{self.id}:{name}:"


class Failure(msgspec.Struct, frozen=True):
    """Why a message was not delivered, in words that hold no credential."""

    problem: str
    retry_after: float = 0
    is_refusal: bool = False  # of this very message, which must not hold up the others for long


class Change:
    """One step of a ledger, with the parts that it writes and drops."""

    def __init__(self, ledger: Ledger, now: int, is_new: bool = False) -> None:
        self.ledger, self.now, self.is_new = ledger, now, is_new
        self.written: dict[str, str] = {}
        self.dropped: list[tuple[str, int, int]] = []
        self.is_news = False  # whether other processes should look at it now
        self.redefines = self.removes = False

    def define(self, rule: Rule) -> None:
        ledger = self.ledger
        ledger.rule = rule
        for lane in LANES:
            if ledger.destination(lane) is None:
                self._empty(lane)
            # The fault may have been put right.
            ledger.outbox_of(lane).due_at = 0
        if isinstance(rule, Report):
            ledger.gathering = ledger.gathering or [Run(1, self.now), Run(2)]
            if not 0 < ledger.next_at <= self.now:
                ledger.next_at = rule.recurrence.next_after(self.now) or 0
        self.redefines = self.is_news = True

    def declare(self, rule: Rule) -> None:
        """In a rolling deploy, the version that appeared later holds while any worker has it."""
        ledger, now, digest = self.ledger, self.now, rule.digest
        self.take_up_again()
        versions = {k: v for k, v in ledger.versions.items() if now - v[1] <= UNDECLARED_AFTER}
        current, first = versions.get(ledger.rule.digest), versions.get(digest, (now, now))[0]
        if ledger.rule.digest != digest and (current is None or first > current[0]):
            self.define(rule)
        ledger.versions, ledger.declared_at = versions | {digest: (first, now)}, now

    def take_up_again(self) -> None:
        """Of the ticks that it missed while it was held, one is taken now, for all their jobs."""
        if self.ledger.is_held(self.now) or self.ledger.is_orphaned(self.now):
            self.is_news = True
            if self.ledger.next_at and not self.ledger.gathering[1].rows:
                self.ledger.next_at = max(self.ledger.next_at, self.now)

    def remove(self) -> None:
        for lane in LANES:
            self._empty(lane)
        for run in (*self.ledger.runs, *self.ledger.gathering):
            self.drop_rows(run)
        self.redefines = self.removes = self.is_news = True

    def drop_rows(self, run: Run) -> None:
        self.dropped.append((self.ledger.series(run.number), 0, run.parts))

    def post(self, message: Message, lane: Lane = "main") -> None:
        outbox, encoded = self.ledger.outbox_of(lane), strict_json.encode(message)
        self.written[f"{self.ledger.series(lane)}{outbox.end}"] = encoded.decode()
        self.is_news |= not outbox.waiting
        outbox.end, outbox.size = outbox.end + 1, outbox.size + len(encoded)

    def new_message_id(self) -> str:
        return f"msg_{names.key_from(f'{self.ledger.id} {self.ledger.outbox.end}')}"

    def note_delivered(self, lane: Lane, size: int) -> None:
        outbox = self.ledger.outbox_of(lane)
        self._pass(lane, 1, size)
        outbox.delivered, outbox.delivered_at = outbox.delivered + 1, self.now
        outbox.problem, outbox.failing_since = "", 0

    def note_failure(self, lane: Lane, size: int, failure: Failure) -> bool:
        """Returns whether the message was given up."""
        outbox = self.ledger.outbox_of(lane)
        outbox.problem, outbox.tries = failure.problem, outbox.tries + 1
        outbox.failing_since = self.now if outbox.tries == 1 else outbox.failing_since
        backoff = min(2 ** min(outbox.tries - 1, 20) * SECOND, LONGEST_BACKOFF)
        asked = min(failure.retry_after * SECOND, DAY)
        outbox.due_at = self.now + round(max(backoff * random.uniform(0.8, 1), asked))
        is_hopeless = failure.is_refusal and outbox.tries >= _TRIES_WHEN_REFUSED
        if is_hopeless or self.now - outbox.failing_since > GIVE_UP_AFTER:
            self._pass(lane, 1, size)
            outbox.given_up += 1
            return True
        return False

    def _empty(self, lane: Lane) -> None:
        outbox = self.ledger.outbox_of(lane)
        self._pass(lane, outbox.waiting, outbox.size)
        outbox.problem = outbox.holder = ""
        outbox.leased_until = 0

    def _pass(self, lane: Lane, count: int, size: int) -> None:
        outbox = self.ledger.outbox_of(lane)
        self.dropped.append((self.ledger.series(lane), outbox.first, outbox.first + count))
        outbox.first, outbox.size, outbox.tries = outbox.first + count, outbox.size - size, 0
