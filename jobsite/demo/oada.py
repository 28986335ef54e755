"""Two OADA services: one that the shop runs, and one whose own worker it only watches."""

import contextlib
import random
from datetime import UTC, datetime
from typing import Any

from jobsite.demo import world
from queues.oada import Context, Job, JobError, OadaUnavailable, Service, apost_job, connect
from queues.oada.tree import TREE, Layout

shipping = Service("shipping", concurrency=4)


@shipping.on("label", timeout=30)
async def print_label(job: Job, context: Context) -> dict[str, Any]:
    """Buy a shipping label from the carrier."""
    context.log.info("Checking the address", {"postcode": job.config["postcode"]})
    await world.awork(1.5)
    if len(job.config["postcode"]) != 5:
        raise JobError(f"{job.config['postcode']} is not a German postcode", "bad-address")
    context.log.info("Buying the label")
    await world.awork(2)
    return {"tracking": f"JD{random.randrange(10**12):012}"}


async def ask_for_label() -> None:
    postcode = str(random.randrange(10_000, 99_999))[: 4 if random.random() < 0.12 else 5]
    config = {"order_id": random.randrange(50_000, 60_000), "postcode": postcode}
    with contextlib.suppress(OadaUnavailable):
        await apost_job({"service": shipping.name, "type": "label", "config": config})


async def check_certificate() -> None:
    """Posts a job, and then does to the tree what a Node worker would."""
    layout, config = Layout("certificates"), {"supplier_id": random.randrange(100, 400)}
    with contextlib.suppress(OadaUnavailable):
        job_id = await apost_job({"service": layout.service, "type": "check", "config": config})
        key, oada = job_id.removeprefix("resources/"), connect()

        async def update(status: str, meta: object) -> None:
            entry = {"status": status, "time": datetime.now(UTC).isoformat(), "meta": meta}
            await oada.post(f"{job_id}/updates", entry)

        await update("started", "Runner started")
        await world.awork(2)
        await update("read the PDF", {"pages": random.randrange(1, 9)})
        await world.awork(2)
        expired = {"name": "JobError", "message": "The certificate expired", "JobError": "expired"}
        good = random.random() < 0.85
        status, result = ("success", {"valid": True}) if good else ("failure", expired)
        await oada.put(job_id, {"status": status, "result": result})
        await update(status, "Runner finished")
        day = layout.day(status, datetime.now(UTC).astimezone().date().isoformat())
        await oada.put(day, {key: layout.filed_link(job_id)}, tree=TREE)
        await oada.delete(f"{layout.pending}/{key}")
