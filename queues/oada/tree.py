"""Where a service's things are in an OADA tree, in the current layout and in the older one."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from queues.core.services import Filing
from queues.oada.client import Client, Tree
from queues.oada.server.messages import segment as segment
from queues.store.resources import places

SERVICES = "/bookmarks/services"
RESERVED = frozenset(places.RESERVED)
# In `jobs`, these keys are the current layout's lists and not the older layout's jobs.
LISTS = frozenset(("pending", "success", "failure", "typed-failure", "reports"))

_RESOURCE = re.compile(r"resources/[^/?#%\s]{1,500}")


def media_type(name: str, version: str = ".1") -> str:
    return f"application/vnd.oada.{name}{version}+json"


JOB_TYPE = media_type("service.job")


def _by_day(kind: str, **link: int) -> Tree:
    return {"_type": kind, **link, "day-index": {"*": {"_type": kind, **link}}}


def _tree(service: Tree) -> Tree:
    each = {"_type": media_type("service"), "_rev": 0, **service}
    each["queues"] = {"_type": media_type("service.queues")}
    services = {"_type": media_type("services"), "_rev": 0, "*": each}
    return {"bookmarks": {"_type": media_type("bookmarks"), "services": services}}


_LIST = media_type("service.jobs")
_REPORT = {"_type": media_type("service.report"), "day-index": {"*": {"_type": _LIST}}}
TREE = _tree(
    {
        "jobs": {
            "_type": _LIST,
            "pending": {"_type": _LIST},
            "success": _by_day(_LIST, _rev=0),
            "failure": _by_day(_LIST, _rev=0),
            "typed-failure": {"*": _by_day(_LIST, _rev=0)},
            "reports": {"_type": media_type("service.reports"), "*": _REPORT},
        }
    }
)
OLD_TREE = _tree(
    {
        "jobs": {"_type": media_type("service.jobs", "")},
        "jobs-success": _by_day(media_type("service.jobs-success", "")),
        "jobs-failure": _by_day(media_type("service.jobs-failed", "")),
    }
)


class Layout(NamedTuple):
    service: str
    is_old: bool = False

    @property
    def root(self) -> str:
        return f"{SERVICES}/{self.service}"

    @property
    def tree(self) -> Tree:
        return OLD_TREE if self.is_old else TREE

    @property
    def pending(self) -> str:
        return f"{self.root}/jobs" if self.is_old else f"{self.root}/jobs/pending"

    @property
    def queues(self) -> str:
        return f"{self.root}/queues"

    def outcomes(self, status: str) -> str:
        return f"{self.root}/jobs{'-' if self.is_old else '/'}{status}"

    def day(self, status: str, day: str) -> str:
        return f"{self.outcomes(status)}/day-index/{day}"

    def kind(self, kind: str) -> str:
        return f"{self.root}/jobs/typed-failure/{segment(kind)}"

    def report_day(self, report: str, day: str) -> str:
        return f"{self.root}/jobs/reports/{segment(report)}/day-index/{day}"

    def lists_of(self, filing: Filing) -> list[str]:
        """The days' lists that link to a job, in the order that they are written."""
        lists = [self.day(filing.status, filing.day)] if filing.status else []
        if filing.kind and not self.is_old and filing.kind not in RESERVED:
            lists.append(f"{self.kind(filing.kind)}/day-index/{filing.day}")
        return lists

    def filed_link(self, resource: str) -> dict[str, Any]:
        return {"_id": resource} if self.is_old else {"_id": resource, "_rev": 0}


async def find_layout(client: Client, service: str, *, ensure: bool = False) -> Layout:
    """The current one, unless the tree shows signs of the older. `ensure` makes its `pending`."""
    current, old = Layout(service), Layout(service, is_old=True)
    if await client.exists(current.pending):
        return current
    for status in ("success", "failure"):
        if await client.exists(old.outcomes(status)):
            return old
    jobs = await client.find("get", old.pending)
    if jobs and isinstance(jobs.data, dict):
        has_jobs = any(target_of(v) for key, v in entries_of(jobs.data).items() if key not in LISTS)
        if has_jobs or jobs.data.get("_type") == media_type("service.jobs", ""):
            return old
    if ensure:
        await client.ensure(current.pending, current.tree)
    return current


def entries_of(body: object) -> dict[str, Any]:
    if not isinstance(body, Mapping):
        return {}
    return {key: value for key, value in body.items() if key not in RESERVED}


def target_of(value: object) -> str | None:
    """The id in a link. One that leads into a resource, or out of /resources, is no link."""
    target = value.get("_id") if isinstance(value, dict) else None
    if not isinstance(target, str):
        return None
    target = target.removeprefix("/")
    return target if _RESOURCE.fullmatch(target) else None
