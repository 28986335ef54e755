import logging

from asgiref.sync import sync_to_async
from django.contrib.auth.models import User

from queues import JobError, Snooze, task

logger = logging.getLogger(__name__)


@task(takes_context=True)
def rename(context, user_id, name="renamed"):
    logger.info("renaming")
    context.log.info("renamed", {"to": name})
    return User.objects.filter(id=user_id).update(username=name)


@task
async def count_users():
    return await sync_to_async(User.objects.count)()


@task(takes_context=True, retries=2, backoff=3600)
def flaky(context, succeeds_at):
    if context.attempt < succeeds_at:
        raise KeyError(context.attempt)
    return context.attempt


@task
def count_down(number):
    if number:
        count_down.using(queue_name=f"down-{number % 2}").enqueue(number - 1)


@task(batch=3, batch_wait=3600)
def gather(jobs):
    for job in jobs:
        if job.args == ["bad"]:
            job.fail(JobError("bad", "bad-one"))
    return len(jobs)


@task
def snooze_for_ever():
    raise Snooze(60)


@task
def not_json():
    return {1}
