"""A service for real workers. It notes each run of a job in the file that RUNS names."""

import asyncio
import os
import time
from pathlib import Path

from queues.oada import JobError, Service

service = Service(
    os.environ.get("SERVICE", "mailer"),
    domain=os.environ.get("OADA_URL"),
    token=os.environ.get("OADA_TOKEN"),
)


@service.on("double")
async def double(job, context):
    if runs := os.environ.get("RUNS"):
        with Path(runs).open("a") as file:  # noqa: ASYNC230
            file.write(f"{context.job_id}\n")
    context.log.info("doubling", job.config)
    context.log.debug("in detail")
    await asyncio.sleep(job.config.get("sleep", 0))
    while job.config.get("until") and not os.path.exists(job.config["until"]):  # noqa: ASYNC110, ASYNC240
        await asyncio.sleep(0.02)
    if job.config["n"] < 0:
        raise JobError("too small", "negative")
    return {"n": 2 * job.config["n"]}


@service.on("hang", timeout=0.2)
def hang(job, context):
    time.sleep(60)
