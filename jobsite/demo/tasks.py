"""The shop's tasks, written as any project's are."""

import random
import smtplib
from datetime import timedelta
from typing import Any

from jobsite.demo import clients, oada, reporting, world  # noqa: F401
from queues import Backoff, BatchJob, Context, JobError, Snooze, task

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


@task(
    name="exports.reconcile_payouts",
    queue_name="exports",
    cron="30 2 * * *",
    timezone="Europe/Berlin",
)
def reconcile_payouts() -> dict[str, int]:
    """Check the gateway's payouts against the orders, every night."""
    world.work(20)
    return {"payouts": random.randrange(20, 60), "mismatches": 0}


@task(name="payments.refresh_rates", queue_name="payments", every=timedelta(minutes=1))
def refresh_rates() -> dict[str, float]:
    """Fetch the exchange rates."""
    world.work(0.3)
    return {"USD": round(random.gauss(1.08, 0.002), 4), "GBP": round(random.gauss(0.85, 0.002), 4)}


@task(name="payments.await_transfer", queue_name="payments", takes_context=True)
def await_transfer(context: Context, order_id: int) -> dict[str, int]:
    """Look for a bank transfer until it has come. Snoozing costs no attempt."""
    world.work(0.2)
    if random.random() < 0.75:
        context.log.info("Not on the statement yet")
        raise Snooze(40)
    return {"paid": order_id}


@task(name="catalog.publish_product", queue_name="catalog")
def publish_product(product_id: int) -> str:
    """Put a product on sale, once all its photos are scaled."""
    world.work(0.1)
    return f"https://shop.example.com/products/{product_id}"


@task(name="catalog.update_stock", queue_name="catalog", unique=True)
def update_stock(product_id: int) -> dict[str, int]:
    """Count a product's stock. However often it sells, only one count is waiting."""
    world.work(0.08)
    return {"in_stock": random.randrange(200)}


@task(name="catalog.index_products", queue_name="catalog", batch=25, batch_wait=8)
def index_products(jobs: list[BatchJob]) -> None:
    """Send changed products to the search index, many in one request."""
    world.work(0.25)
    for job in jobs:
        job.log.info("Indexed", {"together_with": len(jobs) - 1})
