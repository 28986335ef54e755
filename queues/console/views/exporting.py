"""Downloading the jobs that match a search."""

import codecs
import itertools
from datetime import datetime
from typing import get_args

from django.http import StreamingHttpResponse

from queues.actions.downloads import download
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
    stem = "jobs-backup" if format == "backup" else "jobs"
    name = f"{stem}-{datetime.now(visit.zone):%Y-%m-%d-%H%M}.{jobs.extension}"
    return download(visit.request, chunks, jobs.content_type, name)
