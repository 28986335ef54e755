"""What a worker says on its terminal."""

import contextlib
import os
import sys
import time
from collections import Counter

from queues.core import names
from queues.core.masking import Masker
from queues.core.outcomes import Outcome
from queues.core.payload import decode_payload
from queues.core.times import SECOND, describe_duration

_RED, _GREEN, _YELLOW, _DIM = 31, 32, 33, 2
_WORDS = {
    "success": ("success", _GREEN),
    "failure": ("failure", _RED),
    "retry": ("retrying", _YELLOW),
    "lost": ("lost", _RED),
    "cancelled": ("cancelled", _DIM),
    "release": ("put back", _DIM),
    "snooze": ("snoozed", _DIM),
    "defer": ("unknown", _YELLOW),
}
_LINES_PER_SECOND = 20


def say(text: str) -> None:
    # Nobody reading the output is no reason to stop working.
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.write(f"{_coloured(time.strftime('%H:%M:%S'), _DIM)} {text}\n")
        sys.stdout.flush()


def warn(text: str) -> None:
    say(_coloured(text, _YELLOW))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _coloured(text: str, code: int) -> str:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return f"\x1b[{code}m{text}\x1b[0m"
    return text


class Narrator:
    """A line for each job while there are few, and a sum each second when there are many."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._second_started = 0.0
        self._lines = 0
        self._failure_lines = 0
        self._untold: Counter[str] = Counter()

    def tell(self, queue: str, task: str, outcome: Outcome, payload: bytes = b"") -> None:
        if self._lines < _LINES_PER_SECOND:
            self._lines += 1
        elif outcome.summary and self._failure_lines < _LINES_PER_SECOND // 4:
            self._failure_lines += 1
        else:
            self._untold[outcome.verdict] += 1
            return
        word, colour = _WORDS[outcome.verdict]
        parts = [task, names.job_id(queue, outcome.key), self._detail(outcome, payload)]
        # A job's text must not steer the terminal.
        text = "".join(each if each.isprintable() else " " for each in "  ".join(parts))
        say(f"{_coloured(f'{word:<9}', colour)} {text.rstrip()}")

    def sum_up(self, now: float, *, at_end: bool = False) -> None:
        if now - self._second_started < 1 and not at_end:
            return
        if self._untold:
            sums = (f"{number:,} {_WORDS[verdict][0]}" for verdict, number in self._untold.items())
            say(_coloured(f"and more: {', '.join(sums)}", _DIM))
        # While it is this busy, single successes are noise.
        self._lines = _LINES_PER_SECOND if self._untold.total() > _LINES_PER_SECOND else 0
        self._second_started, self._failure_lines = now, 0
        self._untold.clear()

    def _detail(self, outcome: Outcome, payload: bytes) -> str:
        delay = describe_duration(outcome.delay / SECOND)
        if outcome.verdict == "defer":
            return f"This worker has not imported the task. Back in {delay}."
        parts = [describe_duration(outcome.run_time / SECOND)] if outcome.run_time else []
        if outcome.summary:
            masker = self._masker
            with contextlib.suppress(ValueError, RecursionError):
                masker = masker.knowing(decode_payload(payload))
            parts.append(masker.text(outcome.summary[0]))
        if outcome.verdict in ("retry", "snooze"):
            parts.append(f"(again in {delay})")
        return "  ".join(parts)
