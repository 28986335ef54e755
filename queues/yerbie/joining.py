"""Joining concurrent requests, so that they share script calls and round trips.

One batch is under way at a time, and the next is whatever has arrived meanwhile.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from queues.conf import Settings
from queues.core import yerbie
from queues.core.options import PreparedJob
from queues.core.payload import decode_payload
from queues.store import get_store
from queues.store import yerbie as calls
from queues.store.calls import Operation, batches_by_queue, each_of
from queues.yerbie import wire

Verb = Literal["schedule", "reserve", "finished", "delete"]
_BATCH = 250


class Request(NamedTuple):
    answer: "asyncio.Future[Any]"
    verb: Verb
    # A PreparedJob, a queue's name, or a token with the queues that its caller may touch.
    subject: Any


class Joiner:
    """For the requests of one event loop."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._waiting: deque[Request] = deque()
        self._sending: asyncio.Task[None] | None = None

    def schedule(self, job: PreparedJob) -> "asyncio.Future[bool]":
        return self._ask("schedule", job)

    def reserve(self, queue: str) -> "asyncio.Future[wire.Job | None]":
        return self._ask("reserve", queue)

    def end(self, verb: Verb, token: str, queues: frozenset[str] | None) -> "asyncio.Future[bool]":
        """`finished` or `delete`, for a job in one of `queues`. None means any."""
        return self._ask(verb, (token, queues))

    def _ask(self, verb: Verb, subject: object) -> "asyncio.Future[Any]":
        answer = self.loop.create_future()
        self._waiting.append(Request(answer, verb, subject))
        if self._sending is None:
            self._sending = self.loop.create_task(self._send())
        return answer

    async def _send(self) -> None:
        try:
            while self._waiting:
                batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), _BATCH))]
                try:
                    store = get_store()
                    await store.arun(self._serve(store.settings, batch))
                except Exception as error:
                    _answer(batch, [error] * len(batch))
        finally:
            self._sending = None

    def _serve(self, settings: Settings, batch: list[Request]) -> Operation[Any]:
        new = ((r.subject.template.queue_name, r) for r in batch if r.verb == "schedule")
        wanted = ((r.subject, r) for r in batch if r.verb == "reserve")
        parts = [
            _part(requests, calls.schedule([each.subject for each in requests]))
            for _, requests in batches_by_queue(new, _BATCH)
        ]
        parts += [
            _part(requests, self._reserve(settings, queue, requests))
            for queue, requests in batches_by_queue(wanted, _BATCH)
        ]
        if finished := [each for each in batch if each.verb == "finished"]:
            parts.append(_part(finished, _end(finished, lambda *at: calls.finish(settings, *at))))
        if deleted := [each for each in batch if each.verb == "delete"]:
            parts.append(_part(deleted, _end(deleted, calls.delete)))
        return each_of(parts)

    def _reserve(
        self, settings: Settings, queue: str, requests: list[Request]
    ) -> Operation[list[wire.Job | None]]:
        got = yield from calls.reserve(settings, queue, len(requests))
        jobs: list[wire.Job | None] = [
            wire.Job(record.extra.sent_delay, _data(raw), None, yerbie.token_of(queue, key, record))
            for key, record, raw in zip(got.keys, got.records, got.payloads, strict=True)
        ]
        if not got.more:
            return jobs + [None] * (len(requests) - len(jobs))
        # Large jobs filled the reply, which is no reason to tell the others that nothing is due.
        self._waiting.extendleft(reversed(requests[len(jobs) :]))
        return jobs


def _data(payload: bytes) -> str:
    try:
        return yerbie.data_of(decode_payload(payload))
    except (ValueError, RecursionError):
        # A damaged job must not cost those that were claimed with it a delivery.
        return payload.decode(errors="replace")


def _end(
    requests: list[Request], act: Callable[[str, list[str]], Operation[set[str]]]
) -> Operation[list[bool | Exception]]:
    places = yield from calls.locate([each.subject[0] for each in requests])
    # Of several requests for one job, the first acts, and the others find it gone.
    first: dict[tuple[str, str], int] = {}
    for number, (place, request) in enumerate(zip(places, requests, strict=True)):
        allowed = request.subject[1]
        if place and (allowed is None or place[0] in allowed):
            first.setdefault(place, number)
    groups = list(batches_by_queue(first, _BATCH))
    results = yield from each_of(act(*group) for group in groups)
    answers: list[bool | Exception] = [False] * len(requests)
    for (queue, keys), done in zip(groups, results, strict=True):
        for key in keys:
            answers[first[queue, key]] = done if isinstance(done, Exception) else key in done
    return answers


def _part(requests: list[Request], operation: Operation[Sequence[object]]) -> Operation[None]:
    """Answers as soon as its own operation is done. A failure touches no other request."""
    try:
        answers = yield from operation
    except Exception as error:
        answers = [error] * len(requests)
    _answer(requests, answers)


def _answer(requests: list[Request], answers: Iterable[object]) -> None:
    for request, answer in zip(requests, answers, strict=False):
        if request.answer.done():
            continue
        if isinstance(answer, Exception):
            request.answer.set_exception(answer)
        else:
            request.answer.set_result(answer)
