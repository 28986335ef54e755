"""What someone may see of a job. Whatever a job contains reaches a page through here."""

from typing import Any

import msgspec

from queues.actions.actors import Actor
from queues.console.formats import cut
from queues.core import strict_json
from queues.core.failures import Error
from queues.core.masking import Masker
from queues.core.records import StoredJob

_PREVIEW = 160
_PREVIEW_VALUE = 60


class Sight:
    """Secrets are masked for all. Without `view_payloads` an error shows only its type, since
    messages so often quote an argument."""

    def __init__(self, actor: Actor, masker: Masker, job: StoredJob) -> None:
        self.is_open = "view_payloads" in actor.permissions
        self.job = job
        self.masker = masker.knowing(job.payload) if self.is_open else masker

    def text(self, text: str) -> str:
        return self.masker.text(text) if self.is_open else ""

    def json(self, value: Any, indent: int = 2) -> str:
        if not self.is_open:
            return ""
        encoded = strict_json.encode(self.masker.value(value))
        return msgspec.json.format(encoded, indent=indent).decode()

    def line_of(self, error: Error | None) -> str:
        if error is None:
            return ""
        return cut(self.masker.text(str(error)), _PREVIEW) if self.is_open else error.type

    @property
    def error_line(self) -> str:
        line = self.job.record.extra.error_line
        return self.masker.text(line) if self.is_open else line.partition(":")[0]

    @property
    def arguments(self) -> str:
        """In one line, such as `customer_id=4711, retry=true`."""
        if not self.is_open:
            return "…"
        if self.job.payload is None:
            return "unreadable arguments"
        parts = []
        for name, value in self.job.payload.named()[:12]:
            text = cut(strict_json.encode(self.masker.value(value, name)).decode(), _PREVIEW_VALUE)
            parts.append(f"{name}={text}" if name else text)
        return cut(", ".join(parts), _PREVIEW)
