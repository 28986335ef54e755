"""Where a job is in its OADA tree."""

from typing import NamedTuple

from queues.core import names
from queues.core.records import StoredJob
from queues.core.services import is_service_name
from queues.oada.tree import Layout, segment


class Place(NamedTuple):
    service: str
    domain: str
    resource: str
    links: list[str]
    is_watched: bool
    is_skipped: bool
    is_behind: bool  # the tree has yet to be told of its state


def place_of(job: StoredJob) -> Place | None:
    origin, service = job.record.extra.origin, job.queue_name.removeprefix(names.OADA)
    if origin is None or not is_service_name(service):
        return None
    layout, state = Layout(service, origin.is_old), job.record.state
    lists = layout.lists_of(origin.filing) if origin.filing else [layout.pending]
    is_open = state in ("scheduled", "queued", "running")
    return Place(
        service,
        origin.domain,
        f"/{origin.resource}",
        [] if state == "deleted" else [f"{path}/{segment(origin.key)}" for path in lists],
        origin.watched and not origin.skipped_at,
        bool(origin.skipped_at) and is_open,
        origin.must_reopen or not (is_open or origin.filing),
    )
