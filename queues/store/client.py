"""Runs operations against a Redis, from threads or from an event loop."""

import asyncio
from collections.abc import Generator, Sequence
from typing import Any, TypeVar

from redis import exceptions

from queues import conf
from queues.core.errors import ConfigurationError, StoreError, StoreFull, StoreUnavailable
from queues.store import layout
from queues.store.address import address_of
from queues.store.calls import Call, Operation, Packer
from queues.store.connections import AsyncSender, Sender

T = TypeVar("T")

CONNECTION_ERRORS = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.InvalidResponse,
    OSError,
)
# The server answers, but cannot serve now. A fresh connection may reach one that can.
_NOT_NOW = (
    exceptions.ReadOnlyError,
    exceptions.MasterDownError,
    exceptions.ClusterDownError,
    exceptions.TryAgainError,
)
_NOT_NOW_CODES = ("BUSY", "MISCONF", "NOREPLICAS", "READONLY")

# Calls to send, and whether their scripts' source goes with them.
_Sending = tuple[Sequence[Call], bool]


class Store:
    def __init__(self, settings: conf.Settings) -> None:
        self.settings = settings
        self.address = address_of(settings)
        self._packer = Packer(settings.prefix)
        self.sender = Sender(self.address.url, settings.store_timeout)
        self._async_senders: dict[asyncio.AbstractEventLoop, AsyncSender] = {}

    def run(self, operation: Operation[T]) -> T:
        replies: Any = None
        while True:
            try:
                calls = operation.send(replies)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            replies = self._send(calls, False)
            if _any_error(replies):
                self.sender.close()
                for sending, replies_to in self._mend(calls, replies):
                    replies_to += self._send(*sending)

    async def arun(self, operation: Operation[T]) -> T:
        replies: Any = None
        while True:
            try:
                calls = operation.send(replies)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            replies = await self._asend(calls, False)
            if _any_error(replies):
                await self.async_sender.close()
                for sending, replies_to in self._mend(calls, replies):
                    replies_to += await self._asend(*sending)

    @property
    def async_sender(self) -> AsyncSender:
        loop = asyncio.get_running_loop()
        sender = self._async_senders.get(loop)
        if sender is None:
            for old in list(self._async_senders):
                if old.is_closed():
                    self._async_senders.pop(old, None)
            sender = AsyncSender(self.address.url, self.settings.store_timeout)
            self._async_senders[loop] = sender
        return sender

    def _send(self, calls: Sequence[Call], with_source: bool) -> list[Any]:
        # Packed lazily, so that Redis works on one call while the next is being written.
        packets = (self._packer.pack(call, with_source=with_source) for call in calls)
        try:
            return self.sender.send(packets, len(calls))
        except CONNECTION_ERRORS as error:
            return [error] * len(calls)

    async def _asend(self, calls: Sequence[Call], with_source: bool) -> list[Any]:
        packets = [self._packer.pack(call, with_source=with_source) for call in calls]
        try:
            return await self.async_sender.send(packets, len(calls))
        except CONNECTION_ERRORS as error:
            return [error] * len(calls)

    def _mend(
        self, calls: Sequence[Call], replies: list[Any]
    ) -> Generator[tuple[_Sending, list[Any]], None, None]:
        """Repeat the calls that failed, where that may help, and translate the errors left.

        It yields what to send, with a list for the replies.
        """
        for with_source, may_help in ((False, _may_replay), (True, _lacks_script)):
            failed = [n for n, call in enumerate(calls) if may_help(call, replies[n])]
            if failed:
                answers: list[Any] = []
                yield ([calls[n] for n in failed], with_source), answers
                for number, answer in zip(failed, answers, strict=True):
                    replies[number] = answer
        replies[:] = [
            self.translate(each) if isinstance(each, Exception) else each for each in replies
        ]

    def translate(self, error: Exception) -> Exception:
        name, text = self.address.name, str(error).rstrip(".") or "no answer in time"
        translated: Exception
        if isinstance(error, exceptions.OutOfMemoryError) or text.startswith("OOM"):
            translated = StoreFull(
                f"The store at {name} is at its memory limit, so it takes no new jobs. "
                "Let workers catch up, purge finished jobs, or raise its maxmemory."
            )
        elif text.startswith("NEWERFORMAT"):
            translated = ConfigurationError(
                f"The store at {name} holds data in format {text.split()[1]}, and this version "
                f"of Jobsite reads only up to format {layout.FORMAT}. Upgrade Jobsite."
            )
        elif isinstance(error, CONNECTION_ERRORS):
            translated = StoreUnavailable(
                f"Cannot reach the store at {name}. {self.address.advice} ({text}.)"
            )
        elif _is_not_now(error):
            translated = StoreUnavailable(f"The store at {name} cannot serve right now: {text}.")
        else:
            translated = StoreError(f"The store at {name} refused a call: {text}.")
        return translated


def _any_error(replies: list[Any]) -> bool:
    if len(replies) == 1:
        return isinstance(replies[0], Exception)
    return any(isinstance(reply, Exception) for reply in replies)


def _is_not_now(reply: object) -> bool:
    return isinstance(reply, _NOT_NOW) or (
        isinstance(reply, exceptions.ResponseError) and str(reply).startswith(_NOT_NOW_CODES)
    )


def _may_replay(call: Call, reply: object) -> bool:
    if isinstance(reply, CONNECTION_ERRORS):
        return isinstance(call, tuple) or call.replay
    return _is_not_now(reply)


def _lacks_script(call: Call, reply: object) -> bool:
    return isinstance(reply, exceptions.NoScriptError)


_current: Store | None = None


def get_store() -> Store:
    """The store that the settings name."""
    global _current
    settings = conf.settings()
    if _current is None or _current.settings is not settings:
        _current = Store(settings)
    return _current
