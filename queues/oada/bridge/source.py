"""One server's part of a service, as the parts of the bridge share it while they are connected."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from queues.core import names, strict_json
from queues.core.services import Origin, ServiceInfo, queue_of
from queues.oada.client import Client, Request
from queues.oada.errors import may_pass, refusal
from queues.oada.server.messages import Reply
from queues.oada.tree import LISTS, Layout, segment, target_of
from queues.store import Store


class Link(NamedTuple):
    """An entry of a list of jobs."""

    job_key: str
    key: str
    resource: str  # for an entry that is no link, the one that is made to tell of it
    is_old: bool
    fault: str = ""
    value: Any = None  # of an entry that is no link
    removed_by: str = ""  # as the server names them, if it has told us

    @classmethod
    def of(cls, job_key: str, origin: Origin) -> "Link":
        return cls(job_key, origin.key, origin.resource, origin.is_old)


class Source:
    def __init__(
        self,
        store: Store,
        client: Client,
        info: ServiceInfo,
        source_id: str,
        siblings: Collection[str],
        layout: Layout,
        tree_id: str,
    ) -> None:
        """`tree_id` is the same for one tree, by whichever domain and token it is reached."""
        self.store, self.client, self.info, self.id = store, client, info, source_id
        self.layout, self._siblings, self._tree_id = layout, siblings, tree_id
        self.queue = queue_of(info.name)
        self.runs = info.mode == "run"
        self.pending: dict[tuple[bool, str], Link] = {}
        # By job key: links that came, went or may have changed.
        self.unexamined: dict[str, Link] = {}
        self._ensured: set[str] = set()

    def link(self, key: str, value: object, is_old: bool) -> Link:
        if target := target_of(value):
            return Link(names.key_from(f"{self._tree_id} {key} {target}"), key, target, is_old)
        return self.stand_in(key, value, is_old, "The entry is not a link to a resource.")

    def stand_in(self, key: str, value: object, is_old: bool, fault: str) -> Link:
        job_key = names.key_from(f"{self._tree_id} {key} {strict_json.encode(value).decode()}")
        return Link(job_key, key, f"resources/malformed-{job_key}", is_old, fault, value)

    def is_pending(self, link: Link) -> bool:
        listed = self.pending.get((link.is_old, link.key))
        return listed is not None and listed.job_key == link.job_key

    def is_others(self, origin: Origin | None) -> bool:
        """Two sources can be one tree, and then a job stays with the one that saw it first."""
        return origin is not None and origin.source != self.id and origin.source in self._siblings

    def origin(self, link: Link, **fields: Any) -> Origin:
        return Origin(self.id, link.key, link.resource, self.client.domain, link.is_old, **fields)

    def layout_of(self, place: Link | Origin) -> Layout:
        return Layout(self.info.name, place.is_old)

    def pending_path(self, place: Link | Origin) -> str:
        return f"{self.layout_of(place).pending}/{segment(place.key)}"

    def take_whole(self, is_old: bool, entries: dict[str, Any]) -> None:
        gone = {key: None for old, key in self.pending if old == is_old and key not in entries}
        self.take_change(is_old, gone, "")
        self._take(is_old, entries, is_whole=True)

    def take_change(self, is_old: bool, entries: dict[str, Any], removed_by: str | None) -> None:
        if removed_by is None:
            return self._take(is_old, entries, is_whole=False)
        for key, value in entries.items():
            if value is None and (link := self.pending.pop((is_old, key), None)):
                self.unexamined[link.job_key] = link._replace(removed_by=removed_by)
        return None

    def _take(self, is_old: bool, entries: dict[str, Any], is_whole: bool) -> None:
        for key, value in entries.items():
            if is_old and (key in LISTS or not (self.layout.is_old or target_of(value))):
                continue
            former = self.pending.get((is_old, key))
            is_part = isinstance(value, dict) and "_id" not in value and not is_whole
            if is_part and (former or "_rev" in value):
                continue
            link = self.pending[is_old, key] = self.link(key, value, is_old)
            for each in filter(None, (former, link)):
                self.unexamined[each.job_key] = each

    async def try_many(self, requests: Sequence[Request]) -> list[Reply]:
        """For requests about single jobs: one that is refused for good must hold up no other."""
        replies = await self.client.request_many(requests)
        for request, reply in zip(requests, replies, strict=True):
            if may_pass(reply.status):
                raise refusal(request[0], request[1], reply.status, reply.data)
        return replies

    async def ensure(self, path: str, layout: Layout) -> None:
        if path not in self._ensured:
            await self.client.ensure(path, layout.tree)
            self._ensured.add(path)
