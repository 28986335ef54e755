"""A report's columns: JSON pointers into the job, and the row that they make of it."""

import difflib
from collections.abc import Mapping
from typing import Any

import msgspec
from jsonpointer import JsonPointer, JsonPointerException

from queues.core import names, strict_json
from queues.core.errors import InvalidInput
from queues.core.failures import CANCELLED_ERROR
from queues.core.job_documents import Documenter, JobDocument
from queues.core.masking import Masker
from queues.core.records import JobDetail
from queues.core.services import failure_result, type_of
from queues.core.spreadsheet import cell_of

COLUMNS = 100
LONGEST_CELL = 32_000  # a spreadsheet takes little more
_KIND_TEXTS = 200
_LONGEST_TEXT = 500
_OUTCOMES = {"success": "Success", "failure": "Other Error", "cancelled": "Cancelled"}
_CONTAINERS = ("args", "kwargs", "arguments", "result", "error", "history", "notes", "oada")
_ERROR_FIELDS = ("type", "message", "kind", "group", "location", "traceback")
FIELDS = (*JobDocument.__struct_fields__, "arguments", "outcome", "url", "oada")


def check_columns(columns: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(columns, Mapping) or not 0 < len(columns) <= COLUMNS:
        raise InvalidInput(f"A report has 1 to {COLUMNS} columns, each a heading and a pointer.")
    checked = {_check_text(name, "A heading"): _check_pointer(to) for name, to in columns.items()}
    if len(checked) < len(columns):
        raise InvalidInput("Two columns have the same heading.")
    return checked


def check_kind_texts(texts: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(texts, Mapping) or len(texts) > _KIND_TEXTS:
        raise InvalidInput(f"A report has texts for at most {_KIND_TEXTS} kinds.")
    return {_check_text(kind, "A kind"): _check_text(to, "A text") for kind, to in texts.items()}


def _check_text(typed: object, what: str) -> str:
    text = " ".join(typed.split()) if isinstance(typed, str) else ""
    if 0 < len(text) <= _LONGEST_TEXT and text.isprintable():
        return text
    raise InvalidInput(f"{what} is 1 to {_LONGEST_TEXT} printable characters, not {typed!r:.80}.")


def _check_pointer(typed: object) -> str:
    pointer = typed.strip() if isinstance(typed, str) else ""
    wrong = f"The pointer {typed!r:.80} is wrong:"
    if not pointer.startswith("/") or len(pointer) > _LONGEST_TEXT or not pointer.isprintable():
        raise InvalidInput(f"{wrong} write a path that starts with a slash, such as /result/total.")
    try:
        field, *within = JsonPointer(pointer).parts
    except JsonPointerException:
        raise InvalidInput(f"{wrong} within a name, write ~ as ~0 and / as ~1.") from None
    for part, known in zip((field, *within), (FIELDS, _ERROR_FIELDS), strict=False):
        if part not in known and (known is FIELDS or field == "error"):
            close = difflib.get_close_matches(part.lower(), known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"There are {', '.join(known)}."
            raise InvalidInput(f"{wrong} a job has no {part!r:.40} there. {hint}")
    if within and field not in _CONTAINERS:
        raise InvalidInput(f"{wrong} /{field} has nothing within it.")
    return pointer


class RowMaker:
    def __init__(self, columns: dict[str, str], kind_texts: dict[str, str], masker: Masker) -> None:
        self._paths: list[list[str]] = [JsonPointer(each).parts for each in columns.values()]
        self._kind_texts = {kind.lower(): text for kind, text in kind_texts.items()}
        self._documenter = Documenter(masker)

    def row(self, job: JobDetail, url: str | None) -> list[Any]:
        """JSON values, with secrets masked. What the job does not have is an empty text."""
        document = self._documenter.job(job)
        fields: dict[str, Any] = {"url": url, "outcome": self._outcome(job), "arguments": None}
        fields["oada"] = _in_oada(job, document)
        if job.payload and document.args is not None and document.kwargs is not None:
            named = dict(zip(job.payload.names, document.args, strict=False))
            fields["arguments"] = named | document.kwargs
        return [
            _value_at(fields[field] if field in fields else getattr(document, field), within)
            for field, *within in self._paths
        ]

    def _outcome(self, job: JobDetail) -> str:
        state, kind = job.record.state, job.record.extra.kind.lower()
        return (state == "failure" and self._kind_texts.get(kind)) or _OUTCOMES.get(state, "")


def _in_oada(job: JobDetail, document: JobDocument) -> dict[str, Any] | None:
    """The job as its OADA tree has it, without its updates."""
    origin, service = job.record.extra.origin, job.queue_name.removeprefix(names.OADA)
    if origin is None:
        return None
    status, result = "success", document.result
    if document.state != "success":
        error = document.error if document.state == "failure" else None
        cause = error or CANCELLED_ERROR
        status = "failure"
        result = failure_result(cause.type, cause.message, cause.kind, cause.traceback)
    own = {"_id": origin.resource, "service": service, "type": type_of(service, document.task)}
    return {**(document.kwargs or {}), **own, "status": status, "result": result}


def _value_at(value: Any, path: list[str]) -> Any:
    value = msgspec.to_builtins(value)
    for part in path:
        if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            value = value.get(part) if isinstance(value, dict) else None
    text = cell_of(value)
    if isinstance(text, str) and len(text) > LONGEST_CELL:
        return strict_json.storable(text, LONGEST_CELL)
    return "" if value is None else value
