"""An OADA service. With `make run` going, start it, and then post a job to it:

.venv/bin/python examples/oada_service.py
.venv/bin/python examples/oada_service.py ada@example.com
"""

import sys
from typing import Any

from queues.oada import Context, Job, JobError, Service, do_job

service = Service("mailer", concurrency=10)


@service.on("email", timeout=10)
async def email(job: Job, context: Context) -> dict[str, Any]:
    context.log.info("sending", {"to": job.config["to"]})
    if "@" not in job.config["to"]:
        raise JobError("That is not an address.", "bad-address")
    return {"sent": True}


if __name__ == "__main__":
    if sys.argv[1:]:
        posted = {"service": "mailer", "type": "email", "config": {"to": sys.argv[1]}}
        print(do_job(posted, timeout=30)["result"])
    else:
        service.run()
