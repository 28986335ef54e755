"""Which jobs the shop asks for, and how often. The past and the present both follow this."""

import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

from jobsite.demo import clients, tasks
from jobsite.demo.world import Service
from queues import Task
from queues.core.times import DAY, HOUR, MINUTE

Arguments = dict[str, Any]


class Flow(NamedTuple):
    task: Task[..., Any]
    per_minute: float
    arguments: Callable[[], Arguments]
    needs: Service | None = None
    # The share of jobs that are bound to fail, and what is wrong with their arguments.
    doomed: float = 0
    flaw: Callable[[], Arguments] = dict
    delay: float = 0  # seconds

    def make_arguments(self, doomed: bool) -> Arguments:
        return {**self.arguments(), **(self.flaw() if doomed else {})}


def busyness(instant: int) -> float:
    """About 1: the shop is quiet at night, and never quite even."""
    daily = -0.4 * math.cos(math.tau * (instant - 2 * HOUR) / DAY)
    swell = 0.08 * math.sin(instant / (7 * MINUTE)) + 0.1 * math.sin(instant / (11 * HOUR))
    return 1 + daily + swell


def customer() -> int:
    return random.randrange(1000, 9999)


def order() -> int:
    return random.randrange(200_000, 300_000)


def _cents() -> int:
    return random.randrange(5, 240) * 100 - 1


def address(domain: str = "example.com") -> str:
    return f"customer-{customer()}@{domain}"


def _token() -> str:
    return f"tok_{random.getrandbits(64):016x}"


def _photo(extension: str) -> str:
    return f"products/{random.randrange(100, 999)}/{random.randrange(1, 9)}.{extension}"


CHARGES = Flow(
    tasks.charge,
    22,
    lambda: {"customer_id": customer(), "cents": _cents(), "card_token": _token()},
    needs="gateway",
    doomed=0.0007,
    flaw=lambda: {"card_token": clients.DECLINED_CARD},
)
EXPORTS = Flow(
    tasks.export_orders,
    0.2,
    lambda: {
        "rows": random.randrange(8_000, 40_000),
        "destination": {"host": "files.example.com", "user": "shop", "password": _token()},
    },
)
FLOWS = (
    CHARGES,
    EXPORTS,
    Flow(tasks.update_stock, 9, lambda: {"product_id": random.randrange(100, 115)}, delay=20),
    Flow(tasks.refund, 1.5, lambda: {"order_id": order(), "cents": _cents()}, needs="gateway"),
    Flow(
        tasks.issue_invoice,
        14,
        lambda: {
            "order_id": order(),
            "cents": _cents(),
            "country": random.choice(["DE", "FR", "NL"]),
        },
        doomed=0.0006,
        flaw=lambda: {"country": "AT"},
    ),
    Flow(
        tasks.send_receipt,
        22,
        lambda: {"order_id": order(), "to": address()},
        needs="mail server",
        doomed=0.0008,
        flaw=lambda: {"to": address(clients.CLOSED_DOMAIN)},
    ),
    Flow(tasks.send_sign_in_link, 7, lambda: {"to": address(), "token": _token()}, "mail server"),
    Flow(
        tasks.ask_for_review,
        4,
        lambda: {"order_id": order(), "to": address()},
        needs="mail server",
        delay=45 * 60,
    ),
    Flow(
        tasks.make_thumbnails,
        12,
        lambda: {"path": _photo("jpg"), "widths": [160, 480, 1200]},
        doomed=0.001,
        flaw=lambda: {"path": _photo("heic")},
    ),
)
