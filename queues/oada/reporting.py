"""A service's reports: their columns, their rows in the tree, and mailing them as a job."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from queues.core import ksuid, names
from queues.core.reporting.destinations import Email
from queues.core.reporting.messages import ReportFile, ReportRow
from queues.core.services import Origin, Server, queue_of
from queues.core.times import to_instant
from queues.oada import mapping
from queues.oada.errors import OadaError
from queues.oada.handling import Servers
from queues.oada.producing import post_under
from queues.oada.sharing import shared_client
from queues.oada.tree import TREE, Layout
from queues.store import get_store, linked


@dataclass(frozen=True)
class Abalonemail:
    """Sends a report as a job of type `email` for the service `abalonemail`, on its own server."""

    to: str | tuple[str, ...]
    sender: str
    subject: str = ""
    text: str = ""

    def __post_init__(self) -> None:
        Email(self.to), Email(self.sender)


def pointers_of(columns: Mapping[str, str]) -> Mapping[str, str]:
    """As in @oada/jobs, they point into the job's resource, or are `errorMappings`."""

    def pointer(given: Any) -> Any:
        text = given.strip() if isinstance(given, str) else ""
        if text == "errorMappings":
            return "/outcome"
        return f"/oada{text}" if text.startswith("/") else given

    if not isinstance(columns, Mapping):
        return columns
    return {heading: pointer(given) for heading, given in columns.items()}


class Reporter:
    """Either method may be called twice with the same, and then adds nothing."""

    def __init__(self, service: str, report: str, servers: Servers, mail: object) -> None:
        self._service, self._report, self._servers, self._mail = service, report, servers, mail

    async def write_to_tree(self, rows: list[ReportRow]) -> None:
        keys = [row.job_id[-names.KEY_LENGTH :] for row in rows]
        records = await get_store().arun(linked.read_records(queue_of(self._service), keys))
        days: dict[tuple[Server, str], dict[str, Any]] = {}
        for key, row in zip(keys, rows, strict=True):
            origin = records[key].extra.origin if key in records else None
            if origin and (server := self._server_of(origin)):
                day = mapping.day_of(to_instant(row.finished_at))
                path = Layout(self._service).report_day(self._report, day)
                days.setdefault((server, path), {})[origin.key] = row.values
        for (server, path), entries in days.items():
            await shared_client(server).put(path, entries, tree=TREE)

    async def abalonemail(self, file: ReportFile) -> None:
        mail = self._mail
        assert isinstance(mail, Abalonemail)
        content = base64.b64encode(file.csv).decode()
        config = {
            "from": Email(mail.sender).addresses[0],
            "to": list(Email(mail.to).addresses),
            "subject": mail.subject or file.subject,
            "text": mail.text or file.text,
            "attachments": [{"filename": file.filename, "type": "text/csv", "content": content}],
        }
        digest = hashlib.blake2b(file.id.encode(), digest_size=16).digest()
        key = ksuid.of(int(file.until.timestamp()), digest)
        job = {"service": "abalonemail", "type": "email", "config": config}
        await post_under(shared_client(self._servers.of(None)), key, job)

    def _server_of(self, origin: Origin) -> Server | None:
        try:
            return self._servers.of(origin)
        except OadaError:
            return None  # it has been removed, and must not hold up the others
