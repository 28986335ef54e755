"""What is wrong, in plain words, each with its remedy. To check for more, add to RULES."""

import math
import zlib
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from queues import conf
from queues.actions.actors import Actor
from queues.console.formats import counted, limits_in_words
from queues.console.scene import Scene
from queues.console.templating import link
from queues.core import limits, names
from queues.core.errors import ConfigurationError
from queues.core.search import term
from queues.core.services import NAME_RULE
from queues.core.times import MINUTE, SECOND
from queues.store.services import EVERY_SERVICE
from queues.store.summaries import QueueSummary

_RECENT_MINUTES = 5
_FAILURES_WORTH_A_WORD = 5
_LONG_WAIT = 2 * MINUTE
# A worker that has just been started, or has just met a new queue, needs this long to say so.
_WORKER_GRACE = 3 * SECOND


class Finding(NamedTuple):
    severity: Literal["critical", "warning", "notice"]
    headline: str
    advice: str = ""
    since: int | None = None
    command: str = ""
    label: str = ""  # of the link, or of the button that posts
    url: str = ""
    posts: bool = False

    @property
    def key(self) -> str:
        """Stays the same as the numbers change, so that its button stays the same element."""
        return f"{zlib.crc32((self.url + self.command + self.label).encode()):x}"


def diagnose(actor: Actor, scene: Scene) -> list[Finding]:
    findings = [finding for rule in RULES for finding in rule(actor, scene)]
    return sorted(findings, key=lambda f: ("critical", "warning", "notice").index(f.severity))


def _listed(queues: list[str]) -> str:
    if len(queues) > 4:
        return f"{', '.join(queues[:3])} and {len(queues) - 3} other queues"
    return " and ".join(filter(None, (", ".join(queues[:-1]), queues[-1])))


def _waiting_for(scene: Scene, wait: int) -> list[QueueSummary]:
    return [
        queue
        for queue in scene.queues
        if queue.waiting_since and not queue.pause and queue.read_at - queue.waiting_since > wait
    ]


def _no_worker(actor: Actor, scene: Scene) -> Iterator[Finding]:
    unserved = [
        queue
        for queue in _waiting_for(scene, _WORKER_GRACE if scene.live_workers else 0)
        # Yerbie's clients fetch their jobs themselves.
        if not scene.serving[queue.name] and not queue.name.startswith(names.YERBIE)
    ]
    if unserved:
        queues = [queue.name for queue in unserved]
        waiting = sum(queue.counts["queued"] for queue in unserved)
        subject = f"{counted(waiting)} {'is' if waiting == 1 else 'are'}" if waiting else "Jobs are"
        yield Finding(
            "critical",
            f"{subject} waiting in {_listed(queues)} with no worker",
            "Start one:",
            min(queue.waiting_since or 0 for queue in unserved),
            conf.command("worker", *(queues if len(queues) <= 4 else [])),
        )


def _paused(actor: Actor, scene: Scene) -> Iterator[Finding]:
    for queue in scene.queues:
        if pause := queue.pause:
            reason = f": {scene.masker.text(pause.reason)}" if pause.reason else "."
            yield Finding(
                "warning",
                f"{queue.name} is paused, with {counted(queue.counts['queued'])} waiting",
                f"By {pause.actor}{reason}",
                pause.since,
                label="Resume" if actor.can("manage_queues") else "",
                url=link("resume", queue.name),
                posts=True,
            )


def _failures(actor: Actor, scene: Scene) -> Iterator[Finding]:
    rising, failed, ended = [], 0, 0
    for queue, traffic in scene.traffic.items():
        good, bad = traffic.succeeded, traffic.failed
        recent, earlier = sum(bad[-_RECENT_MINUTES:]), sum(bad[:-_RECENT_MINUTES])
        attempts = recent + sum(good[-_RECENT_MINUTES:])
        usual = earlier / max(earlier + sum(good[:-_RECENT_MINUTES]), 1)
        # Half of all attempts failing is news, however long it has gone on.
        if recent >= _FAILURES_WORTH_A_WORD and recent / attempts >= min(2 * usual + 0.05, 0.5):
            rising.append(queue)
            failed, ended = failed + recent, ended + attempts
    if rising:
        yield Finding(
            "critical",
            f"Failures are up in {_listed(rising)}",
            f"{failed:,} of {ended:,} attempts failed in the last {_RECENT_MINUTES} minutes.",
            label="See the causes",
            url=link("failure", q=" ".join(term("queue", each) for each in rising[:20])),
        )
    if stored := scene.total("failure"):
        group, advice = scene.commonest_failure, ""
        if group and group.sample:
            cause = group.sample.kind or group.sample.type
            task = names.short_name(group.sample_task)
            advice = f"The most common cause is {cause}, in the task {task}."
        headline = f"{counted(stored)} {'has' if stored == 1 else 'have'} failed"
        yield Finding("warning", headline, advice, label="Review failures", url=link("failure"))


def _long_wait(actor: Actor, scene: Scene) -> Iterator[Finding]:
    behind = [queue for queue in _waiting_for(scene, _LONG_WAIT) if scene.serving[queue.name]]
    for queue in [each for each in behind if _is_at_its_limit(scene, each)]:
        behind.remove(queue)
        yield Finding(
            "notice",
            f"{queue.name} is held to {limits_in_words(queue.limits)}",
            f"{counted(queue.counts['queued'])} in line. More workers would not help.",
            queue.waiting_since,
            label="See the queue",
            url=link("queue", queue.name),
        )
    if behind:
        queues = [queue.name for queue in behind]
        yield Finding(
            "warning",
            f"Workers are falling behind in {_listed(queues)}",
            f"{counted(sum(queue.counts['queued'] for queue in behind))} in line. Add a worker:",
            min(queue.waiting_since or 0 for queue in behind),
            conf.command("worker", *queues[:4]),
        )


def _is_at_its_limit(scene: Scene, queue: QueueSummary) -> bool:
    """Roughly: the number that run dips between two jobs, and figures are by the minute."""
    concurrency, rate = queue.limits.concurrency, queue.limits.rate
    if concurrency and queue.counts["running"] >= concurrency * 3 // 4:
        return True
    traffic, minutes = scene.traffic.get(queue.name), max(math.ceil(queue.limits.per / 60), 2)
    if not rate or not traffic or minutes >= len(traffic.minutes):
        return bool(rate)
    ended = sum(traffic.succeeded[-minutes - 1 :]) + sum(traffic.failed[-minutes - 1 :])
    return ended + queue.counts["running"] >= rate * (minutes * 60 // queue.limits.per) * 3 / 4


def _blocked(actor: Actor, scene: Scene) -> Iterator[Finding]:
    if jobs := scene.blocked:
        queues = sorted({job.queue_name for job in jobs})
        are = "job in {} is" if len(jobs) == 1 else "jobs in {} are"
        yield Finding(
            "warning",
            f"At least {len(jobs):,} {are.format(_listed(queues))} blocked by a dependency",
            "It failed, was cancelled or is gone. Retry it, and what waits for it goes on.",
            label="See the blocked jobs",
            url=link("jobs", q=" ".join(job.id for job in jobs[:10])),
        )


def _undelivered(actor: Actor, scene: Scene) -> Iterator[Finding]:
    for ledger in scene.ledgers:
        rule = ledger.rule
        for outbox in ledger.outboxes.values():
            if outbox.problem and outbox.waiting and not ledger.paused:
                yield Finding(
                    "warning",
                    f"The {rule.kind} {rule.name} is not getting through",
                    outbox.problem,
                    outbox.failing_since,
                    label=f"See the {rule.kind}",
                    url=f"{link(f'{rule.kind}s')}#rule-{ledger.id}",
                )
                break


def _store(actor: Actor, scene: Scene) -> Iterator[Finding]:
    health = scene.health
    try:
        health.check()
    except ConfigurationError as error:
        yield Finding("critical", "The store is not safe for jobs", str(error))
    if health.is_nearly_full:
        used, most = (limits.describe_size(n or 0) for n in (health.used_memory, health.max_memory))
        yield Finding(
            "critical",
            f"The store is using {used} of its {most}",
            "At the limit it takes no new jobs. Raise its maxmemory, or purge finished jobs.",
            label="See finished jobs",
            url=link("jobs", q="state:success,cancelled,deleted"),
        )
    if health.append_only is False:
        advice = f"{health.durability.capitalize()}. Run this, and put it in its configuration:"
        command = "redis-cli CONFIG SET appendonly yes"
        yield Finding("warning", "The store can lose jobs", advice, command=command)


def _silent_workers(actor: Actor, scene: Scene) -> Iterator[Finding]:
    if silent := len(scene.workers) - len(scene.live_workers):
        yield Finding(
            "notice",
            f"{counted(silent, 'worker')} went silent within the last hour",
            "Jobs that a lost worker held are delivered again.",
            label="See workers",
            url=link("workers"),
        )


def _oada_servers(actor: Actor, scene: Scene) -> Iterator[Finding]:
    failing = [each for each in scene.connections if each.state == "failing"]
    for domain in dict.fromkeys(each.domain for each in failing):
        first, *others = (each for each in failing if each.domain == domain)
        is_single = not others and first.service != EVERY_SERVICE
        yield Finding(
            "critical",
            f"The OADA server {domain} is failing" if domain else "An OADA service is failing",
            f"{scene.masker.text(first.problem)} It is being tried again.",
            first.since,
            label="See the service" if is_single else "See services",
            url=link("service", first.service) if is_single else link("services"),
        )
    if left_out := scene.services_left_out:
        yield Finding(
            "warning",
            "An OADA service has a name that no queue can have",
            " ".join([*map(str, left_out), NAME_RULE]),
            label="See services",
            url=link("services") + "#left-out",
        )


RULES: list[Callable[[Actor, Scene], Iterator[Finding]]] = [
    _no_worker,
    _failures,
    _paused,
    _long_wait,
    _blocked,
    _undelivered,
    _store,
    _oada_servers,
    _silent_workers,
]
