"""A job's log: one line of JSON per update."""

import time
from datetime import datetime
from typing import Any, Literal

import msgspec

from queues.core import limits, strict_json
from queues.core.times import to_datetime

Level = Literal["trace", "debug", "info", "warning", "error"]
LEVELS: tuple[Level, ...] = ("trace", "debug", "info", "warning", "error")

_encode_leniently = msgspec.json.Encoder(enc_hook=strict_json.as_text).encode


class Update(msgspec.Struct, array_like=True, frozen=True):
    instant: int
    level: Level
    status: str
    data: Any = None
    attempt: int = 0

    @property
    def at(self) -> datetime:
        return to_datetime(self.instant)


_decode = msgspec.json.Decoder(Update).decode


def encode_update(level: Level, status: object, data: object, attempt: int, at: int = 0) -> bytes:
    """One line of the log. Logging never fails a job: what is not JSON is kept as text."""
    text = strict_json.storable(strict_json.as_text(status), limits.UPDATE)
    at = at or time.time_ns() // 1000
    try:
        encoded = _encode_leniently(data)
    except Exception:
        # Not its text: that would show secrets without the keys that mask them.
        encoded = strict_json.encode(f"[{type(data).__name__} that cannot be written as JSON]")
    if len(encoded) > limits.UPDATE:
        encoded = strict_json.encode(f"[{limits.describe_size(len(encoded))} of data cut]")
    return strict_json.encode((at, level, text, msgspec.Raw(encoded), attempt)) + b"\n"


def decode_updates(log: bytes) -> list[Update]:
    return [_decode_line(line) for line in log.split(b"\n") if line]


def _decode_line(line: bytes) -> Update:
    try:
        return _decode(line)
    except (ValueError, RecursionError):
        return Update(0, "warning", "[This update cannot be read.]")
