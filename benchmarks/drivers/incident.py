"""The incident that the consoles are measured in: a shop whose payments fail in three ways."""

import json
import sys
from collections.abc import Callable
from typing import Any

QUEUES = ("payments", "mail", "images", "exports")
FAILING = QUEUES[0]
USER, PASSWORD = "operator", "only-for-the-benchmark"
TROUBLES = ("timeout", "declined", "unknown")


class GatewayTimeoutError(Exception):
    pass


def charge(customer_id: int, amount: int, note: str, trouble: str = "") -> int:
    if trouble == "timeout":
        raise GatewayTimeoutError("The gateway gave no answer in 30 s.")
    if trouble == "declined":
        raise ValueError("The card was declined.")
    if trouble:
        raise LookupError("There is no such customer.")
    return amount


def arguments(customer_id: int, *, fails: bool = False) -> dict[str, Any]:
    trouble = {"trouble": TROUBLES[customer_id % len(TROUBLES)]} if fails else {}
    return {"customer_id": customer_id, "amount": 1999, "note": "Monthly subscription", **trouble}


def serve(*requests: Callable[..., object]) -> None:
    """Prepare this Django project's database, then answer a `Driver`."""
    import django
    from django.contrib.auth import get_user_model
    from django.core.management import call_command

    django.setup()
    call_command("migrate", verbosity=0)
    get_user_model().objects.create_superuser(USER, password=PASSWORD)
    by_name = {request.__name__: request for request in requests}
    for line in sys.stdin:
        name, *given = json.loads(line)
        print(json.dumps(by_name[name](*given)), flush=True)
