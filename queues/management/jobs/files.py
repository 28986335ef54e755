"""`jobs export` and `jobs import`."""

import contextlib
import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from queues.actions.actors import Actor
from queues.actions.exporting import Export, Format
from queues.actions.importing import import_jobs
from queues.core.errors import InvalidInput
from queues.management.jobs.options import read_search
from queues.management.terminal import Terminal
from queues.worker.narration import count


def export_file(options: Namespace, terminal: Terminal) -> None:
    path = None if options.output in (None, "-") else Path(options.output)
    is_on_screen = path is None and terminal.out.isatty()
    is_table = path is not None and path.suffix.lower() == ".csv"
    format: Format = options.format or (
        "csv" if is_table else "jsonl" if is_on_screen else "backup"
    )
    query, search = read_search(options)
    with contextlib.ExitStack() as stack:
        write = stack.enter_context(_replacing(path)) if path else terminal.write
        export = Export(Actor.of_shell(), query, format, search)
        advance = None
        if not is_on_screen:
            advance = stack.enter_context(terminal.progress("Exporting", export.total))
        written = 0
        for chunk in export:
            write(chunk)
            if advance:
                advance(export.written - written)
            written = export.written
    secrets = "as a backup, with secrets unmasked" if format == "backup" else "with secrets masked"
    summary = f"Exported {count(written, 'job')} {secrets}."
    if path:
        terminal.answer({"exported": written, "format": format}, summary)
    else:
        terminal.remark(summary)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Callable[[bytes], object]]:
    """A private file that takes its name once it is whole, so a failure spoils no old backup."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device.write
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise InvalidInput(f"There is no folder {path.parent}.")
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".export-", delete=False) as file:
        try:
            yield file.write
            file.flush()
            os.fsync(file.fileno())
            os.replace(file.name, path)
        finally:
            Path(file.name).unlink(missing_ok=True)


def import_file(options: Namespace, terminal: Terminal) -> None:
    with contextlib.ExitStack() as stack:
        file: IO[bytes] = sys.stdin.buffer
        if options.file != "-":
            file = stack.enter_context(open(options.file, "rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        size = file.seek(0, os.SEEK_END)
        with terminal.progress("Checking, then importing", 2 * size) as advance:
            imported = import_jobs(Actor.of_shell(), file, options.file, advance)
    summary = f"Imported {count(imported.added, 'job')}."
    if imported.skipped:
        summary += f" Skipped {imported.skipped:,} whose id or unique key is taken."
    terminal.answer({"imported": imported.added, "skipped": imported.skipped}, summary)
