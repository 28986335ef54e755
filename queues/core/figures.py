"""Counts and duration histograms of the attempts that ended in a period."""

from collections import Counter
from typing import Literal

from queues.core.times import DAY, HOUR, MINUTE, SECOND

Step = Literal["minute", "hour", "day"]
Timing = Literal["run", "wait"]

STEPS: dict[Step, int] = {"minute": MINUTE, "hour": HOUR, "day": DAY}
# Bucket n of a histogram holds the durations from 2 ** (n / 2) up to 2 ** ((n + 1) / 2) µs.
BUCKETS_PER_DOUBLING = 2


def bucket_start(bucket: float) -> float:
    """In seconds."""
    return float(2 ** (bucket / BUCKETS_PER_DOUBLING)) / SECOND


class Figures(Counter[str]):
    """Sums by name; add several with `update`.

    The names are `success`, `failure`, `retry`, `lost` and `cancelled`; `run` and `wait` in
    microseconds; and `run<n>` and `wait<n>` for histogram buckets.
    """

    def histogram(self, timing: Timing) -> list[tuple[int, int]]:
        """(bucket, count), ascending."""
        return sorted(
            (int(name[len(timing) :]), count)
            for name, count in self.items()
            if name.startswith(timing) and name != timing
        )

    def percentile(self, timing: Timing, share: float) -> float | None:
        """In seconds, interpolated within a bucket; None if nothing was timed."""
        buckets = self.histogram(timing)
        rank = share * sum(count for _, count in buckets)
        for bucket, count in buckets:
            if rank <= count:
                return bucket_start(bucket + rank / count)
            rank -= count
        return None
