"""A runner's part in notifications and reports: only it has the functions that they may call."""

import asyncio
import contextlib
import threading
from collections.abc import Iterator

from queues.duties.reporting.collecting import collector
from queues.duties.reporting.dispatching import Dispatcher
from queues.duties.trouble import carrying_on
from queues.reporting import declared
from queues.store import Store, ledgers

# Less than the time that a runner has to exit.
_LAST_CALLS = 2.0


@contextlib.contextmanager
def reporting(store: Store) -> Iterator[None]:
    """The functions run on a loop of their own, so that none of them can hold up a job."""
    if declared:
        # The supervisor does so too, but perhaps not before the first job has ended.
        with carrying_on("Declaring notifications and reports"):
            store.run(ledgers.declare(store, [each.rule for each in declared.values()]))
    if not any(each.functions for each in declared.values()):
        yield
        return
    ending = threading.Event()
    thread = threading.Thread(target=lambda: asyncio.run(_keep(store, ending)), daemon=True)
    thread.start()
    yield
    ending.set()
    thread.join(_LAST_CALLS)


async def _keep(store: Store, ending: threading.Event) -> None:
    from queues.duties.reporting.senders import in_thread

    dispatcher = Dispatcher(store, functions_of=declared)
    keeping = asyncio.create_task(dispatcher.keep_alone())
    await in_thread(ending.wait)
    consumer = collector(store)
    with carrying_on("Catching up with notifications and reports"):
        while not await consumer.catch_up():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        await dispatcher.catch_up()
    keeping.cancel()
