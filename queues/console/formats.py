"""Small pieces of text and markup."""

from collections.abc import Sequence

from django.utils.safestring import SafeString

from queues.core.options import QueueLimits
from queues.core.times import describe_duration

NOTHING = "\N{EN DASH}"


def counted(count: int, noun: str = "job") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def compact(count: int) -> str:
    """Such as `940`, `1.2k` or `20k`."""
    for unit, letter in ((10**6, "M"), (10**3, "k")):
        if count >= unit:
            tenths = count * 10 // unit
            return f"{tenths / 10:g}{letter}" if tenths < 100 else f"{count // unit}{letter}"
    return str(count)


def duration(seconds: float | None) -> str:
    return NOTHING if seconds is None else describe_duration(seconds)


def limits_in_words(limits: QueueLimits) -> str:
    """Empty if there are none."""
    parts = (
        limits.concurrency and f"{counted(limits.concurrency)} at once",
        limits.rate and f"{counted(limits.rate, 'start')} in {describe_duration(limits.per)}",
    )
    said = " and ".join(part for part in parts if part)
    return said and f"a limit of {said}"


def moment(instant: int | None, style: str = "") -> SafeString:
    """The browser writes the text, in its zone: `3 min ago`, or as a `span` or on a `clock`.

    So the markup stays the same as time passes, and is the same for every viewer.
    """
    if not instant:
        return SafeString(NOTHING)
    return SafeString(f'<time data-at="{instant // 1000:d}" class="{style}"></time>')


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def sparkline(good: Sequence[int], bad: Sequence[int]) -> SafeString:
    """Bars, with `bad` at the foot of each."""
    totals = [a + b for a, b in zip(good, bad, strict=True)]
    top = max(totals, default=0) or 1

    def bars(values: Sequence[int]) -> str:
        return "".join(f"M{4 * n + 2} 20v-{1 + 19 * v // top}" for n, v in enumerate(values) if v)

    width = 4 * len(totals)
    return SafeString(
        f'<svg class="spark" viewBox="0 0 {width} 21" role="img" '
        f'aria-label="{sum(totals):,} in all, {sum(bad):,} failed">'
        f'<path class="base" d="M0 20.5h{width}"/><path class="good" d="{bars(totals)}"/>'
        f'<path class="bad" d="{bars(bad)}"/></svg>'
    )
