"""Which node gets a call.

A Cluster needs no setting: a node says so by redirecting a call, and from then on each queue's
calls go straight to its node.
"""

from typing import Any

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from queues.store import layout
from queues.store.calls import AtNode, Call, ScriptCall, Shared


class Routes:
    def __init__(self, prefix: str, nodes: tuple[str, ...]) -> None:
        self._prefix = prefix
        self._known = list(nodes)
        # For calls without a key, and for keys whose node is not known.
        self.default = nodes[0]
        self.is_cluster = False
        self._owners: list[str | None] = []
        self._slots: dict[str | None, int] = {}  # by queue; None for the shared keys

    def node_for(self, call: Call) -> str:
        if isinstance(call, AtNode):
            return call.node
        if not self.is_cluster:
            return self.default
        if isinstance(call, ScriptCall):
            return self._owners[self._slot(call.queue)] or self.default
        if any(isinstance(argument, Shared) for argument in call):
            return self._owners[self._slot(None)] or self.default
        return self.default

    def learn(self, slot: int, node: str, cluster_slots: object) -> None:
        """From a redirection, and a node's answer to CLUSTER SLOTS, which may be an error."""
        owners = self._owners or [None] * REDIS_CLUSTER_HASH_SLOTS
        if isinstance(cluster_slots, list):
            for first, last, *servers in cluster_slots:
                names = [node_name(server, node) for server in servers]
                # That node may be behind on slots that others have already told of.
                owners[first : last + 1] = [each or names[0] for each in owners[first : last + 1]]
                self._known += [name for name in names if name not in self._known]
        owners[slot] = node
        self._owners, self.is_cluster = owners, True

    def distrust(self, node: str) -> None:
        """It failed, so ask another: that one either serves or knows who does."""
        if node == self.default and node in self._known:
            self.default = self._known[(self._known.index(node) + 1) % len(self._known)]
        if node in self._owners:
            self._owners = [None if owner == node else owner for owner in self._owners]

    def _slot(self, queue: str | None) -> int:
        if queue not in self._slots:
            key = (
                layout.queue_keys(self._prefix, queue)[0]
                if queue
                else layout.shared_key(self._prefix, "")
            )
            self._slots[queue] = key_slot(key.encode())
        return self._slots[queue]


def node_name(server: list[Any], told_by: str) -> str:
    """`server` starts with a host and a port. An empty host is that of the node which told."""
    host = server[0].decode() if isinstance(server[0], bytes) else server[0]
    if not host:
        return f"{told_by.rpartition(':')[0]}:{server[1]}"
    return f"[{host}]:{server[1]}" if ":" in host else f"{host}:{server[1]}"
