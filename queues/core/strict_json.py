"""JSON that comes back as it went in, and text that is safe to store."""

import gc
import math
from typing import Any

import msgspec

from queues.core import limits

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder().decode

ALWAYS_FINE = frozenset({str, int, bool, type(None)})
_ADVICE = {
    "datetime": "Pass value.isoformat().",
    "date": "Pass value.isoformat().",
    "UUID": "Pass str(value).",
    "Decimal": "Pass str(value).",
    "bytes": "Pass it as text, or store it elsewhere and pass its name.",
    "set": "Pass a list.",
}


class NotJSON(Exception):
    """Says what JSON cannot hold, and at which keys and indexes."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[str | int] = []

    def describe(self, subject: str) -> str:
        steps = "".join(f"[{step!r:.40}]" for step in self.path[:8])
        return f"{subject}{steps} {self.problem}"


def check(value: object, *, text_too: bool = False, depth: int = 0) -> None:
    """Raise NotJSON unless `value` survives a round trip. Tuples count as lists.

    The encoder finds unpaired surrogates by itself, so `text_too` is only for locating one.
    """
    items: Any
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise NotJSON(f"has the key {key!r:.40}, and JSON keys are strings.")
        items = value.items()
    elif isinstance(value, list | tuple):
        items = enumerate(value)
    else:
        _check_scalar(value)
        return
    if depth >= limits.NESTING:
        raise NotJSON(f"is nested more than {limits.NESTING} levels deep, or contains itself.")
    for step, item in items:
        if text_too or type(item) not in ALWAYS_FINE:
            try:
                if text_too:
                    _check_scalar(step)
                check(item, text_too=text_too, depth=depth + 1)
            except NotJSON as refusal:
                refusal.path.insert(0, step)
                raise


def _check_scalar(value: object) -> None:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise NotJSON(f"is {value}, which JSON cannot hold.")
    elif isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise NotJSON("is not valid Unicode: it has an unpaired surrogate.") from None
    elif value is not None and not isinstance(value, int):
        name = type(value).__name__
        advice = "Pass its primary key." if hasattr(value, "_meta") else _ADVICE.get(name, "")
        raise NotJSON(f"is of type {name}, which JSON cannot hold. {advice}".strip())


def _as_plain(value: object) -> object:
    """Subclasses such as Django's SafeString equal their plain values, so they may pass."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    raise TypeError(type(value).__name__)


encode_plain = msgspec.json.Encoder(enc_hook=_as_plain).encode
ENCODER_ERRORS = (TypeError, ValueError, OverflowError, RecursionError, msgspec.EncodeError)


def encode_checked(value: object, limit: int) -> bytes:
    """`value` as JSON of at most `limit` bytes, or NotJSON."""
    try:
        encoded = encode_plain(value)
    except ENCODER_ERRORS as error:
        check(value, text_too=True)
        raise NotJSON(f"cannot be written as JSON: {error}") from None
    if len(encoded) > limit:
        raise NotJSON(
            f"is {len(encoded):,} bytes as JSON, over the limit of {limits.describe_size(limit)}."
        )
    if type(value) not in ALWAYS_FINE and not comes_back(value, encoded):
        check(value)
    return encoded


def comes_back(value: object, encoded: bytes) -> bool:
    """True if `check` would pass, in half its time. False may only mean that there is a tuple."""
    try:
        level = [decode(encoded)]
    except (ValueError, RecursionError):
        return False
    if level[0] != value:
        return False
    depth = 0
    # The items of every list and the values of every dict, without a loop in Python.
    while level := gc.get_referents(*level):
        depth += 1
    return depth < limits.NESTING


def storable(text: str, limit: int) -> str:
    """`text` as valid Unicode of about `limit` characters, with its middle cut if need be."""
    if len(text) > limit:
        half = limit // 2
        text = f"{text[:half]} [{len(text) - 2 * half:,} characters cut] {text[-half:]}"
    return text.encode(errors="backslashreplace").decode()


def as_text(value: object) -> str:
    """`str(value)`, for objects whose own `__str__` may raise."""
    try:
        return str.__str__(str(value))
    except Exception:
        return f"<unprintable {type(value).__name__}>"
