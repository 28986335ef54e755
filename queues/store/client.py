"""Runs operations against a Redis, from threads or from an event loop."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, TypeVar

from queues import conf
from queues.store.address import address_of
from queues.store.calls import AtNode, Call, Operation
from queues.store.connections import AsyncSender, Sender
from queues.store.delivery import Courier, Delivery

T = TypeVar("T")


class Store:
    def __init__(self, settings: conf.Settings) -> None:
        self.settings = settings
        self.address = address_of(settings)
        self._courier = Courier(settings, self.address)
        self.routes = self._courier.routes
        self._senders: dict[str, Sender] = {}
        self._async_senders: dict[asyncio.AbstractEventLoop, dict[str, AsyncSender]] = {}

    def run(self, operation: Operation[T]) -> T:
        replies: Any = None
        while True:
            try:
                calls = operation.send(replies)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            replies = None
            if self._is_direct(calls):
                # Packed lazily, so that Redis works on one call while the next is being written.
                packets = map(self._courier.packer.pack, calls)
                replies = self.sender(self.routes.default).send(packets, len(calls))
            if replies is None or _any_error(replies):
                replies = self._drive(self._courier.deliver(calls, replies))

    async def arun(self, operation: Operation[T]) -> T:
        replies: Any = None
        while True:
            try:
                calls = operation.send(replies)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            replies = None
            if self._is_direct(calls):
                packets = list(map(self._courier.packer.pack, calls))
                replies = await self.async_sender(self.routes.default).send(packets, len(calls))
            if replies is None or _any_error(replies):
                replies = await self._adrive(self._courier.deliver(calls, replies))

    def sender(self, node: str) -> Sender:
        try:
            return self._senders[node]
        except KeyError:
            return self._senders.setdefault(
                node, Sender(self.address, node, self.settings.store_timeout)
            )

    def async_sender(self, node: str) -> AsyncSender:
        loop = asyncio.get_running_loop()
        if loop not in self._async_senders:
            for old in list(self._async_senders):
                if old.is_closed():
                    self._async_senders.pop(old, None)
        senders = self._async_senders.setdefault(loop, {})
        if node not in senders:
            senders[node] = AsyncSender(self.address, node, self.settings.store_timeout)
        return senders[node]

    def _is_direct(self, calls: Sequence[Call]) -> bool:
        """Whether the calls can skip the courier until one fails, which saves microseconds."""
        if self.routes.is_cluster or self.settings.wait_for_replicas or not calls:
            return False
        return type(calls[0]) is not AtNode

    def _drive(self, delivery: Delivery) -> list[Any]:
        answers: Any = None
        while True:
            try:
                sending = delivery.send(answers)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            if sending.pause:
                time.sleep(sending.pause)
            answers = self.sender(sending.node).send(sending.packets, sending.size)

    async def _adrive(self, delivery: Delivery) -> list[Any]:
        answers: Any = None
        while True:
            try:
                sending = delivery.send(answers)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            if sending.pause:
                await asyncio.sleep(sending.pause)
            answers = await self.async_sender(sending.node).send(sending.packets, sending.size)


def _any_error(replies: list[Any]) -> bool:
    if len(replies) == 1:
        return isinstance(replies[0], Exception)
    return any(isinstance(reply, Exception) for reply in replies)
