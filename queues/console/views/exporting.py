"""Downloading the jobs that match a search."""

import codecs
import itertools
from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from typing import get_args

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from queues.actions.exporting import Export, Format
from queues.console.pages import Visit, page
from queues.core.errors import InvalidInput
from queues.core.search import parse_search

_FORMATS: dict[str, Format] = {name: name for name in get_args(Format)}


@page()
def export(visit: Visit) -> StreamingHttpResponse:
    format, search = _FORMATS.get(visit.text("format").lower() or "csv"), visit.text("q")
    if format is None:
        raise InvalidInput(f"The format of an export is one of {', '.join(_FORMATS)}.")
    jobs = Export(visit.actor, parse_search(search, visit.zone), format, search)
    # Without the mark, Excel does not take the file for UTF-8.
    chunks = itertools.chain([codecs.BOM_UTF8] if format == "csv" else [], jobs)
    # Django collects an iterator of the wrong sort in memory before it sends any of it.
    content = _from_a_thread(chunks) if isinstance(visit.request, ASGIRequest) else chunks
    stem = "jobs-backup" if format == "backup" else "jobs"
    name = f"{stem}-{datetime.now(visit.zone):%Y-%m-%d-%H%M}.{jobs.extension}"
    response = StreamingHttpResponse(content, content_type=jobs.content_type)
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


async def _from_a_thread(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    take = sync_to_async(lambda: next(chunks, None))
    while (chunk := await take()) is not None:
        yield chunk
