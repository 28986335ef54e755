"""Memory that a runner shares with its supervisor.

The runner writes down each deadline before the job starts, so the supervisor can enforce it even
if the job then holds the GIL for good. Times are those of `time.monotonic`.
"""

import mmap
import os
import struct
import tempfile
from enum import IntEnum
from typing import NamedTuple, Self

from queues.core.names import KEY_LENGTH


class Gauge(IntEnum):
    LEASED_UNTIL = 0  # the only one that the supervisor writes
    HEARTBEAT = 1
    BUSY_THREADS = 2
    BUSY_ASYNC = 3
    FINISHED = 4
    MEMORY = 5


class Deadline(NamedTuple):
    key: str
    at: float
    is_timeout: bool


_JOB = struct.Struct(f"{KEY_LENGTH}s?")
_NUMBER_SIZE = 8


class Board:
    """The gauges, then a deadline for each slot (0 if it is free), then each slot's job."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._memory = mmap.mmap(descriptor, 0)
        self.slots = (len(self._memory) - len(Gauge) * _NUMBER_SIZE) // (_NUMBER_SIZE + _JOB.size)
        self._jobs_start = (len(Gauge) + self.slots) * _NUMBER_SIZE
        numbers = memoryview(self._memory)[: self._jobs_start].cast("d")
        self.gauges, self._deadlines = numbers[: len(Gauge)], numbers[len(Gauge) :]

    @classmethod
    def create(cls, slots: int) -> Self:
        with tempfile.TemporaryFile() as file:
            file.truncate(len(Gauge) * _NUMBER_SIZE + slots * (_NUMBER_SIZE + _JOB.size))
            return cls(os.dup(file.fileno()))

    def post(self, slot: int, key: str, deadline: float, is_timeout: bool) -> None:
        _JOB.pack_into(self._memory, self._jobs_start + slot * _JOB.size, key.encode(), is_timeout)
        self._deadlines[slot] = deadline

    def clear(self, slot: int) -> None:
        self._deadlines[slot] = 0

    def passed(self, now: float) -> list[Deadline]:
        found = []
        for slot, deadline in enumerate(self._deadlines.tolist()):
            if 0 < deadline <= now:
                key, is_timeout = _JOB.unpack_from(
                    self._memory, self._jobs_start + slot * _JOB.size
                )
                found.append(Deadline(key.decode(), deadline, is_timeout))
        return found
