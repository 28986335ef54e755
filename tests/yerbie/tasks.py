import os

from queues import task
from queues.yerbie import read_java_job


@task(queue_name="yerbie:mail")
def consume(job_data):
    return {"read": read_java_job(job_data) or job_data, "parent": os.getppid()}
