"""The shop's tasks, written as any project's are."""

import smtplib
from typing import Any

from jobsite.demo import clients, world
from queues import Backoff, Context, JobError, task

_VAT = {"DE": 0.19, "FR": 0.2, "IE": 0.23, "NL": 0.21}


@task(
    name="payments.charge", queue_name="payments", retries=2, backoff=Backoff(4), takes_context=True
)
def charge(context: Context, customer_id: int, cents: int, card_token: str) -> dict[str, Any]:
    """Charge a customer's saved card."""
    context.log.info("Charging", {"cents": cents, "currency": "EUR", "api_key": "demo-key-1"})
    answer = clients.gateway_post("/v1/charges", {"amount": cents, "source": card_token})
    if answer["status"] == "declined":
        context.log.warning("The bank said no", answer)
        raise JobError(f"The card was declined: {answer['reason']}", "card-declined")
    context.log.info("Charged", answer)
    return {"charge_id": answer["id"], "cents": cents}


@task(name="payments.refund", queue_name="payments", priority=10, retries=5, backoff=Backoff(10))
def refund(order_id: int, cents: int, reason: str = "returned") -> dict[str, Any]:
    """Pay an order back, ahead of the charges that are waiting."""
    answer = clients.gateway_post("/v1/refunds", {"order": order_id, "amount": cents})
    return {"refund_id": answer["id"]}


@task(name="payments.issue_invoice", queue_name="payments")
def issue_invoice(order_id: int, cents: int, country: str) -> dict[str, Any]:
    """Work out the VAT and file the invoice."""
    world.work(0.06)
    vat = round(cents * _VAT[country])
    return {"invoice": f"INV-{order_id}", "vat_cents": vat}


@task(
    name="mail.send_receipt", queue_name="mail", retries=4, backoff=Backoff(5), takes_context=True
)
async def send_receipt(context: Context, order_id: int, to: str) -> str:
    """Mail the receipt of an order."""
    context.log.info("Rendered", {"template": "receipt.html", "order": order_id})
    return await _send(to)


@task(name="mail.send_sign_in_link", queue_name="mail", priority=50, retries=4, timeout=10)
async def send_sign_in_link(to: str, token: str) -> str:
    """Mail a link that signs the customer in. Someone is waiting for it."""
    return await _send(to)


@task(name="mail.ask_for_review", queue_name="mail", priority=-10, retries=4, backoff=Backoff(30))
async def ask_for_review(order_id: int, to: str) -> str:
    """Ask what the customer thinks, some time after the order."""
    return await _send(to)


async def _send(to: str) -> str:
    try:
        return await clients.deliver(to)
    except smtplib.SMTPRecipientsRefused as error:
        raise JobError(f"There is no mailbox {to}", "bad-address") from error


@task(name="images.make_thumbnails", queue_name="images", timeout=60, takes_context=True)
def make_thumbnails(context: Context, path: str, widths: list[int]) -> list[str]:
    """Scale a product photo to each width."""
    width, height = clients.open_image(path)
    context.log.info("Opened", {"width": width, "height": height})
    for done, wanted in enumerate(widths, 1):
        world.work(wanted / 900)
        context.progress(done / len(widths))
    return [f"https://cdn.example.com/{wanted}/{path}" for wanted in widths]


@task(name="exports.export_orders", queue_name="exports", timeout=600, takes_context=True)
def export_orders(context: Context, rows: int, destination: dict[str, str]) -> dict[str, Any]:
    """Write the latest orders to a file, and upload it."""
    context.log.info("Connected", destination)
    for written in range(0, rows, 2000):
        context.progress(written / rows)
        world.work(1.5)
        context.log.info("Wrote a page", {"rows": min(written + 2000, rows), "of": rows})
    return {"rows": rows, "url": f"sftp://{destination['host']}/orders.csv"}
