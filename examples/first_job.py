"""With `make run` going, enqueue this job:  .venv/bin/python examples/first_job.py"""

import time

from queues import Context, JobError, task


@task(takes_context=True)
def greet(context: Context, name: str) -> str:
    """Say hello, slowly. The first attempt fails, to give you something to retry."""
    for step in range(1, 6):
        context.log.info("warming up", {"step": step})
        context.progress(step / 5)
        time.sleep(0.5)
    if context.attempt == 1:
        raise JobError("Too shy. Press Retry in the console.", "stage-fright")
    return f"Hello, {name}!"


if __name__ == "__main__":
    print("Enqueued", greet.enqueue("world").id)
