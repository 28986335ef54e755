"""What the shop's tasks wait for. Nothing leaves the process."""

import asyncio
import random
import time
from typing import Literal

Service = Literal["gateway", "mail server"]

# Seconds: each service is down for this long, once in this period.
_OUTAGES: dict[Service, tuple[int, int]] = {"gateway": (45, 660), "mail server": (25, 420)}


class World:
    """The present. `rehearsal` puts the past in its place, where waiting takes no time."""

    def is_down(self, service: Service) -> bool:
        length, period = _OUTAGES[service]
        return time.time() % period < length

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def asleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


current = World()


def about(seconds: float) -> float:
    """Skewed as real durations are."""
    return seconds * random.lognormvariate(0, 0.35)


def work(seconds: float) -> None:
    current.sleep(about(seconds))


async def awork(seconds: float) -> None:
    await current.asleep(about(seconds))
