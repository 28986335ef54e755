"""Getting calls answered despite redirections, lost connections and an emptied script cache.

Like an operation, this does no I/O: it yields what to send, and is sent the answers.
"""

import time
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple

from redis import exceptions

from queues.conf import Settings
from queues.core.errors import StoreUnavailable
from queues.store.address import Address
from queues.store.calls import Call, Packer, ScriptCall
from queues.store.faults import CONNECTION_ERRORS, is_migrating, is_not_now, translate
from queues.store.routing import Routes, node_name

_MIGRATION_PAUSE = 0.02


class Sending(NamedTuple):
    node: str
    packets: Iterable[bytes]
    size: int
    pause: float = 0


Delivery = Generator[Sending, list[Any], list[Any]]


class Courier:
    def __init__(self, settings: Settings, address: Address) -> None:
        self._settings, self._address = settings, address
        self.packer = Packer(settings.prefix)
        self.routes = Routes(settings.prefix, address.nodes)

    def deliver(self, calls: Sequence[Call], replies: list[Any] | None = None) -> Delivery:
        """A reply or one of Jobsite's errors for each call. `replies` are those of a first try."""
        nodes = list(map(self.routes.node_for, calls))
        if replies is None:
            replies = [None] * len(calls)
            yield from self._send(calls, range(len(calls)), nodes, replies, set(), 0)
        with_source: set[int] = set()
        # Each of the configured nodes gets its chance, and a single one a fresh connection.
        second_tries, redirections = len(self._address.nodes), 0
        give_up_at = time.monotonic() + self._settings.store_timeout
        while failed := [n for n, reply in enumerate(replies) if isinstance(reply, Exception)]:
            unreached = [n for n in failed if _is_unreached(replies[n])]
            for node in {nodes[n] for n in unreached}:
                self.routes.distrust(node)
            moved = [n for n in failed if isinstance(replies[n], exceptions.MovedError)]
            migrating = [n for n in failed if is_migrating(replies[n])]
            again = [n for n in failed if isinstance(replies[n], exceptions.NoScriptError)]
            with_source.update(again)
            if unreached and second_tries:
                second_tries -= 1
                again += [n for n in unreached if _may_replay(calls[n], replies[n])]
            is_in_time = time.monotonic() < give_up_at
            if moved and is_in_time:
                redirections += 1
                yield from self._follow({replies[n].slot_id: (replies[n], nodes[n]) for n in moved})
                again += moved
            if is_in_time:
                again += migrating
            if not again:
                break
            for number in again:
                nodes[number] = self.routes.node_for(calls[number])
            # Nodes that keep redirecting do not agree yet.
            pause = _MIGRATION_PAUSE if migrating or redirections > 2 else 0
            yield from self._send(calls, sorted(again), nodes, replies, with_source, pause)
        return [translate(r, self._address) if isinstance(r, Exception) else r for r in replies]

    def _send(
        self,
        calls: Sequence[Call],
        numbers: Iterable[int],
        nodes: list[str],
        replies: list[Any],
        with_source: set[int],
        pause: float,
    ) -> Generator[Sending, list[Any], None]:
        by_node: dict[str, list[int]] = {}
        for number in numbers:
            by_node.setdefault(nodes[number], []).append(number)
        for node, its in by_node.items():
            packets = [self.packer.pack(calls[n], with_source=n in with_source) for n in its]
            durable = [n for n in its if self._settings.wait_for_replicas and _is_durable(calls[n])]
            if durable:
                # On the same connection, since WAIT covers only its own connection's writes.
                patience = round(self._settings.store_timeout * 1000 / 2)
                packets.append(
                    self.packer.pack(("WAIT", self._settings.wait_for_replicas, patience))
                )
            answers = yield Sending(node, packets, len(packets), pause)
            for number, answer in zip(its, answers, strict=False):
                replies[number] = answer
            if durable and (shortfall := self._shortfall(answers[-1])):
                for number in durable:
                    if not isinstance(replies[number], Exception):
                        replies[number] = shortfall

    def _shortfall(self, confirmed: Any) -> Exception | None:
        wanted = self._settings.wait_for_replicas
        if isinstance(confirmed, Exception):
            return translate(confirmed, self._address)
        if confirmed >= wanted:
            return None
        return StoreUnavailable(
            f"The store at {self._address.name} has the job, but only {confirmed} of {wanted} "
            "replicas confirmed it in time. It will run, unless a failover loses it."
        )

    def _follow(
        self, redirections: dict[int, tuple[exceptions.MovedError, str]]
    ) -> Generator[Sending, list[Any], None]:
        cluster_slots = None
        for slot, (error, told_by) in redirections.items():
            node = node_name([error.host, error.port], told_by)
            if cluster_slots is None:
                (cluster_slots,) = yield Sending(
                    told_by, [self.packer.pack(("CLUSTER", "SLOTS"))], 1
                )
                self.routes.learn(slot, node, cluster_slots)
            else:
                self.routes.learn(slot, node, None)


def _is_unreached(reply: object) -> bool:
    if isinstance(reply, StoreUnavailable):
        return False
    return isinstance(reply, CONNECTION_ERRORS) or is_not_now(reply)


def _may_replay(call: Call, reply: object) -> bool:
    return is_not_now(reply) or not isinstance(call, ScriptCall) or call.replay


def _is_durable(call: Call) -> bool:
    return isinstance(call, ScriptCall) and call.durable
