"""What can be asked of the resources. Whatever is asked at one moment shares a round trip."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from queues.core import ksuid
from queues.core.errors import StoreFull
from queues.store import Store, layout
from queues.store.calls import Operation, ScriptCall
from queues.store.resources import scripts
from queues.store.scripts import Script

# How much one script call takes on. A plain write weighs 1.
_CALL_WEIGHT = 200
_TRIP_WEIGHT = 2 * _CALL_WEIGHT
_decode = msgspec.msgpack.Decoder().decode


class Rights(msgspec.Struct, frozen=True):
    """What a token may do. The script checks it in one step with the request."""

    name: str  # as JSON
    administers: bool
    reads: bool
    writes: bool
    deletes: bool
    enqueues: bool
    services: dict[str, bool] | None  # their names as JSON; None means all


class Question(NamedTuple):
    """`arguments` are a function's name in lua/serve.lua, the rights, and its own arguments."""

    arguments: tuple[Any, ...]
    writes: bool = False
    grows: bool = False  # refused when the store is full
    weight: int = 1


# A status and what the function gives, or why the store did not answer.
Answer = list[Any] | Exception


def answer(questions: Sequence[Question]) -> Operation[list[Answer]]:
    """In order, and in one round trip."""
    grows = any(question.grows for question in questions)
    answers = yield from _send(scripts.SERVE_GROWING if grows else scripts.SERVE, questions)
    if grows:
        refused = [n for n, each in enumerate(answers) if isinstance(each, StoreFull)]
        if spared := [n for n in refused if not questions[n].grows]:
            again = yield from _send(scripts.SERVE, [questions[n] for n in spared])
            for number, each in zip(spared, again, strict=True):
                answers[number] = each
    return answers


def _send(script: Script, questions: Sequence[Question]) -> Operation[list[Answer]]:
    parts: list[list[tuple[Any, ...]]] = []
    weight = _CALL_WEIGHT
    for question in questions:
        if weight >= _CALL_WEIGHT:
            parts.append([])
            weight = 0
        parts[-1].append(question.arguments)
        weight += question.weight
    writes = any(question.writes for question in questions)
    requests = ({"asked": part, "key_start": ksuid.new()[:-12]} for part in parts)
    # Done twice, a write could bring back what someone has removed since.
    replies = yield [
        ScriptCall(script, layout.RESOURCES, request, replay=not writes, durable=writes)
        for request in requests
    ]
    answers: list[Answer] = []
    for part, reply in zip(parts, replies, strict=True):
        answers += [reply] * len(part) if isinstance(reply, Exception) else _decode(reply)
    return answers


class Asker:
    """For the tasks of one event loop. They are answered in the order that they ask."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: deque[tuple[Sequence[Question], asyncio.Future[list[Answer]]]] = deque()
        self._sender: asyncio.Task[None] | None = None

    def ask(self, questions: Sequence[Question]) -> asyncio.Future[list[Answer]]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[list[Answer]] = loop.create_future()
        self._waiting.append((questions, future))
        if self._sender is None or self._sender.done():
            self._sender = loop.create_task(self._send_all())
        return future

    async def _send_all(self) -> None:
        while self._waiting:
            taken, questions = [], list[Question]()
            while self._waiting and len(questions) < _TRIP_WEIGHT:
                taken.append(self._waiting.popleft())
                questions += taken[-1][0]
            try:
                answers = await self._store.arun(answer(questions)) if questions else []
            except Exception as error:
                answers = [error] * len(questions)
            if answers and isinstance(last := answers[-1], ConnectionError):
                self._fail_waiting(last)
            first = 0
            for asked, future in taken:
                if not future.done():
                    future.set_result(answers[first : first + len(asked)])
                first += len(asked)

    def _fail_waiting(self, error: Exception) -> None:
        """Those in line would each wait for the same store in vain."""
        while self._waiting and not isinstance(error, StoreFull):
            asked, future = self._waiting.popleft()
            if not future.done():
                future.set_result([error] * len(asked))
