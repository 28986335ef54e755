"""Stand-ins for the payment gateway, the mail server and the image library."""

import random
import smtplib
from typing import Any

from jobsite.demo import world

DECLINED_CARD = "tok_declined"
CLOSED_DOMAIN = "closed.example.com"


class GatewayTimeout(TimeoutError):
    pass


class UnsupportedImage(ValueError):
    pass


def gateway_post(path: str, body: dict[str, Any]) -> dict[str, Any]:
    try:
        _await_gateway()
    except TimeoutError as error:
        raise GatewayTimeout(f"pay.example.com did not answer POST {path} within 2 s") from error
    if body.get("source") == DECLINED_CARD:
        return {"status": "declined", "reason": "insufficient funds"}
    return {"status": "accepted", "id": f"{path[4:6]}_{random.getrandbits(48):012x}"}


def _await_gateway() -> None:
    if world.current.is_down("gateway"):
        world.current.sleep(2)
        raise TimeoutError("The read operation timed out")
    world.work(0.4)


async def deliver(address: str) -> str:
    await world.awork(0.18)
    if world.current.is_down("mail server"):
        raise smtplib.SMTPServerDisconnected("mail.example.com closed the connection")
    if address.endswith(CLOSED_DOMAIN):
        raise smtplib.SMTPRecipientsRefused({address: (550, b"No such mailbox")})
    return f"<{random.getrandbits(48):012x}@mail.example.com>"


def open_image(path: str) -> tuple[int, int]:
    world.work(0.15)
    if not path.endswith((".jpg", ".png")):
        raise UnsupportedImage(f"cannot identify image file {path!r}")
    return random.choice([(4032, 3024), (3000, 2000), (2048, 2048)])
