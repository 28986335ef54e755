"""KSUIDs, the keys of OADA: seconds and then random bits, as 27 digits in base 62."""

import functools
import os
import re
import time

PATTERN = re.compile(r"[0-9A-Za-z]{27}")

_DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_TO_DIGITS = (_DIGITS * 5)[:256].encode()
_EPOCH = 1_400_000_000
_RANDOM_DIGITS = 20


def new() -> str:
    return _start(int(time.time())) + os.urandom(_RANDOM_DIGITS).translate(_TO_DIGITS).decode()


def of(second: int, payload: bytes) -> str:
    """The key with these 16 bytes in place of the random ones."""
    number, digits = max(second - _EPOCH, 0) << 128 | int.from_bytes(payload), []
    for _ in range(9):
        number, rest = divmod(number, 62**3)
        digits.append(_DIGITS[rest // 62**2] + _DIGITS[rest // 62 % 62] + _DIGITS[rest % 62])
    return "".join(reversed(digits))


@functools.lru_cache(maxsize=1)
def _start(second: int) -> str:
    """The first digits of a key in the middle of that second. Any ending leaves it in there."""
    number = (2 * (second - _EPOCH) + 1) << 127
    return "".join(_DIGITS[number // 62**place % 62] for place in range(26, _RANDOM_DIGITS - 1, -1))
