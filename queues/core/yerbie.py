"""How Yerbie's jobs and queues are written as ours.

A job's task is its queue's name, its one argument is `jobData`, and its unique key is its token.
"""

import functools
import math
import re
from typing import Any, NamedTuple

from queues.core import limits, names, strict_json
from queues.core.options import JobTemplate, PreparedJob
from queues.core.payload import Payload
from queues.core.records import Record
from queues.core.times import SECOND

# Starts the name of every holder that is a Yerbie client.
HOLDER = "yerbie/"

_ROOM = limits.QUEUE_NAME - len(names.YERBIE)
_FOREIGN = re.compile(r"[^A-Za-z0-9_.:-]")


class JavaJob(NamedTuple):
    job_class: str
    arguments: Any


@functools.lru_cache(maxsize=4096)
def queue_name(name: str) -> str:
    """Our name for a Yerbie queue. One that does not fit gets a digest, which keeps it apart."""
    if len(name) <= _ROOM and not _FOREIGN.search(name):
        return names.YERBIE + name
    readable = _FOREIGN.sub("_", name)[: _ROOM - names.KEY_LENGTH - 1]
    return f"{names.YERBIE}{readable}.{names.key_from(name)}"


def prepare(queue: str, token: str, data: str, delay: float) -> PreparedJob:
    template = JobTemplate(queue, queue, delay=math.ceil(max(delay, 0) * SECOND), sent_delay=delay)
    return PreparedJob(template, strict_json.encode(([data], {}, ["jobData"])).decode(), token)


def token_of(queue: str, key: str, record: Record) -> str:
    """A job that came by another way may have no unique key. Its id then serves."""
    return record.extra.unique or names.job_id(queue, key)


def data_of(payload: Payload) -> str:
    """A job that came by another way may have other arguments than one string."""
    values = [value for _, value in payload.named()]
    if len(values) == 1:
        return values[0] if isinstance(values[0], str) else strict_json.encode(values[0]).decode()
    return strict_json.encode({"args": payload.args, "kwargs": payload.kwargs}).decode()


def is_acknowledged(record: Record) -> bool:
    """Whether a success is only a client's `finished`, which it also sends after an exception."""
    return record.state == "success" and record.holder.startswith(HOLDER)


def read_java_job(data: str) -> JavaJob | None:
    """The class and arguments in the `jobData` of Yerbie's Java client; None for other data."""
    envelope = _as_json(data)
    if not (isinstance(envelope, dict) and isinstance(envelope.get("jobClass"), str)):
        return None
    job_class = envelope.pop("jobClass")
    nested = (_as_json(value) for value in envelope.values() if isinstance(value, str))
    return JavaJob(job_class, next((each for each in nested if each is not None), None))


def _as_json(text: str) -> Any:
    try:
        value = strict_json.decode(text)
        strict_json.check(value)
    except (ValueError, RecursionError, strict_json.NotJSON):
        return None
    return value
