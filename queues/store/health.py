"""What a store says of itself: its version, memory and durability."""

import contextlib
from typing import Any, NamedTuple

from queues.core.errors import ConfigurationError, StoreUnavailable
from queues.store.calls import AtNode, Command, Operation
from queues.store.routing import node_name

_NEARLY_FULL = 0.9
_QUESTIONS: list[Command] = [
    ("PING",),
    ("INFO", "default"),
    ("CONFIG", "GET", "appendfsync", "save"),
]


class Health(NamedTuple):
    """A field is None where a managed store does not tell."""

    server: str | None
    version: tuple[int, ...] | None
    used_memory: int | None
    max_memory: int | None  # 0 means no limit
    eviction: str | None
    append_only: bool | None
    fsync: str | None
    snapshots: bool | None

    @property
    def is_nearly_full(self) -> bool:
        return bool(self.max_memory and (self.used_memory or 0) > _NEARLY_FULL * self.max_memory)

    @property
    def may_evict(self) -> bool:
        """The `volatile` policies are harmless, since none of Jobsite's keys has a TTL."""
        return bool(self.eviction and self.eviction.startswith("allkeys"))

    @property
    def durability(self) -> str:
        """What a crash of the store costs, in words."""
        if self.append_only is None:
            return "it does not say how durable it is"
        if self.append_only:
            return {
                "always": "every write is on disk before it is answered",
                "everysec": "a crash of its machine can lose the last second of writes",
                "no": "a crash of its machine can lose about 30 seconds of writes",
            }.get(self.fsync or "", "it logs writes to disk, but does not say how often it syncs")
        if self.snapshots is False:
            return "it saves nothing, so a restart loses every job"
        return "appendonly is off, so a crash loses every change since its last snapshot"

    def describe(self, where: str) -> str:
        return f"{self.server or 'Redis'} at {where}; {self.durability}."

    def check(self) -> None:
        """Raise ConfigurationError if the store cannot keep jobs."""
        if self.version and self.version < (7,):
            raise ConfigurationError(
                f"Jobsite needs Redis 7.0 or later, or Valkey, not {self.server}."
            )
        if self.may_evict:
            raise ConfigurationError(
                f"The store's maxmemory-policy is {self.eviction}, so it may throw jobs away. Run "
                "`CONFIG SET maxmemory-policy noeviction` and put that in its configuration, or "
                "give Jobsite a Redis of its own."
            )


def read_health() -> Operation[Health]:
    """Of a Cluster, that of its worst primary."""
    facts = _facts((yield _QUESTIONS))
    if facts.get("cluster_enabled") != "1":
        return _health(facts)
    (ranges,) = yield [("CLUSTER", "SLOTS")]
    told = ranges if isinstance(ranges, list) else []
    found = []
    for node in {node_name(each[2], "") for each in told if each[2][0]}:
        with contextlib.suppress(StoreUnavailable):
            found.append(_health(_facts((yield [AtNode(node, each) for each in _QUESTIONS]))))
    return max(found, key=_badness, default=_health(facts))


def _badness(health: Health) -> tuple[bool, ...]:
    return (
        health.may_evict,
        health.is_nearly_full,
        not health.append_only,
        health.fsync != "always",
    )


def _facts(replies: list[Any]) -> dict[str, str]:
    ping, info, config = replies
    if isinstance(ping, Exception):
        raise ping
    lines = info.decode(errors="replace").splitlines() if isinstance(info, bytes) else []
    facts = dict(line.split(":", 1) for line in lines if ":" in line)
    if isinstance(config, list):
        facts |= {k.decode(): v.decode() for k, v in zip(config[::2], config[1::2], strict=True)}
    return facts


def _health(facts: dict[str, str]) -> Health:
    def number(name: str) -> int | None:
        return int(facts[name]) if name in facts else None

    version = facts.get("redis_version")
    valkey = facts.get("valkey_version")
    return Health(
        server=f"Valkey {valkey}" if valkey else version and f"Redis {version}",
        version=tuple(int(part) for part in version.split(".") if part.isdigit())
        if version
        else None,
        used_memory=number("used_memory"),
        max_memory=number("maxmemory"),
        eviction=facts.get("maxmemory_policy"),
        append_only=facts["aof_enabled"] == "1" if "aof_enabled" in facts else None,
        fsync=facts.get("appendfsync"),
        snapshots=bool(facts["save"]) if "save" in facts else None,
    )
