import bisect

import django

from benchmarks.drivers.common import Producer

django.setup()

from benchmarks.drivers.django_tasks_app.tasks import noop  # noqa: E402


def finished() -> int:
    """The interface cannot count, but jobs end in about the order in which they came."""
    return bisect.bisect(
        producer.handles, False, key=lambda job: not noop.get_result(job.id).is_finished
    )


producer: Producer = Producer(
    enqueue=lambda _, text: noop.enqueue(text),
    result=lambda job: noop.get_result(job.id).return_value,
    queued=lambda: len(producer.handles) - finished(),
    finished=finished,
)
producer.serve()
