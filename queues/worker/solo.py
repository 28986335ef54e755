"""The program of a solo process: it runs the jobs that its runner hands it, one at a time."""

import asyncio
import socket
import time

from queues.core import outcomes
from queues.declaring import known_tasks
from queues.worker import loading, processes
from queues.worker.attempts import Attempt, Outbox
from queues.worker.batches import BatchAttempt
from queues.worker.coroutines import LoopLane, run_job_loop
from queues.worker.deadlines import Deadlines
from queues.worker.messages import Ended, News, Run, Start, Stop
from queues.worker.threads import ThreadLane


async def serve(start: Start, connection: socket.socket) -> None:
    link = await processes.Link.over(connection)
    outbox, deadlines = Outbox(start.settings), Deadlines(None)
    threads, loop_lane = ThreadLane(1, deadlines), LoopLane(1, deadlines)
    background = [asyncio.create_task(_relay(outbox, link))]
    attempt = None
    while message := await link.receive():
        if isinstance(message, Run) and (task := known_tasks.get(message.jobs[0][1].task)):
            jobs = [Attempt(message.queue, *job, task, outbox) for job in message.jobs]
            attempt = BatchAttempt(jobs) if task.batch else jobs[0]
            (loop_lane if task.is_async else threads).submit(attempt)
        elif isinstance(message, Run):
            # The code on disk has changed since the runner started.
            patience = start.settings.unknown_task_patience
            link.send(Ended([outcomes.unknown_task(*job[:2], patience) for job in message.jobs]))
        elif isinstance(message, Stop) and attempt and attempt.key == message.key:
            deadlines.stop(attempt, message.reason)
            background.append(asyncio.create_task(_keep_stopping(deadlines)))
    processes.die_with_group()


async def _relay(outbox: Outbox, link: processes.Link) -> None:
    while True:
        await outbox.wait()
        with_news, ended = outbox.take()
        for attempt in with_news:
            link.send(News(attempt.key, *attempt.take_news()))
        for _, its_outcomes in ended:
            link.send(Ended(its_outcomes))


async def _keep_stopping(deadlines: Deadlines) -> None:
    while True:
        await asyncio.sleep(0.02)
        deadlines.enforce(time.monotonic())


if __name__ == "__main__":
    run_job_loop(serve(*loading.start_child()), concurrency=1)
