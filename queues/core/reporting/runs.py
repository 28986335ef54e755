"""How a report gathers rows into runs, closes them, and lets old ones go."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from queues.core import limits, strict_json
from queues.core.reporting.ledger import Change, Ledger, Run
from queues.core.reporting.messages import RunIsReady
from queues.core.reporting.rules import Report
from queues.core.spreadsheet import cell_of, csv_text

RUN_ROWS = 100_000
RUN_BYTES = 10 * limits.MIB
RUNS_KEPT = 100
BYTES_KEPT = 200 * limits.MIB

# A part of a run: the headings that the report had then, and rows.
_decode_part = msgspec.json.Decoder(tuple[list[str], list[list[Any]]]).decode


def gather(change: Change, report: Report, rows: Iterable[tuple[int, list[Any]]]) -> None:
    """Add rows, each with the instant at which its job finished."""
    ledger, headings = change.ledger, list(report.columns)
    parts: dict[int, tuple[Run, list[msgspec.Raw]]] = {}
    for finished_at, row in rows:
        encoded, is_later = strict_json.encode(row), finished_at >= ledger.next_at
        # While no tick is taken, all rows belong to the run that will end when one is.
        is_later &= not ledger.is_held(change.now)
        run = ledger.gathering[is_later]
        while run.rows and (run.rows >= RUN_ROWS or run.size + len(encoded) > RUN_BYTES):
            _write(change, headings, parts)
            _close(change, report, min(finished_at, ledger.next_at), was_full=True)
            if is_later:
                ledger.next_at = report.recurrence.next_after(change.now) or 0
            run, is_later = ledger.gathering[0], False
        run.rows, run.size = run.rows + 1, run.size + len(encoded)
        parts.setdefault(run.number, (run, []))[1].append(msgspec.Raw(encoded))
    _write(change, headings, parts)


def tick(change: Change, report: Report) -> None:
    """End the run that is due. Every job that finished before then has to be gathered."""
    ledger = change.ledger
    latest = max(ledger.next_at, ledger.gathering[0].since)
    _close(change, report, latest, was_full=False)
    ledger.next_at = report.recurrence.next_after(change.now) or 0


def forget_old(change: Change, before: int) -> None:
    """A run that is yet to be delivered stays past its time, but not past the limit on size."""
    runs = change.ledger.runs
    size = sum(run.size for run in runs)
    for run in list(runs):
        is_old = run.until < before or len(runs) > RUNS_KEPT
        if (
            (is_old and run.delivery != "waiting")
            or size > BYTES_KEPT
            or len(runs) > 10 * RUNS_KEPT
        ):
            runs.remove(run)
            change.drop_rows(run)
            size -= run.size


def find_run(ledger: Ledger, number: int) -> Run | None:
    return next((run for run in (*ledger.runs, *ledger.gathering) if run.number == number), None)


def table(headings: list[str], parts: Iterable[bytes]) -> Iterable[list[Any]]:
    """The rows of these parts. One made before a column was added has nothing in it."""
    for part in parts:
        its_headings, rows = _decode_part(part)
        for row in rows:
            if its_headings != headings:
                row = list(map(dict(zip(its_headings, row, strict=True)).get, headings))
            yield [cell_of(value) for value in row]


def as_csv(headings: list[str], parts: Iterable[bytes]) -> bytes:
    # Without the byte order mark, Excel takes UTF-8 for a local encoding.
    return (csv_text([headings]) + csv_text(table(headings, parts))).encode("utf-8-sig")


def filename(report: Report, run: Run) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", report.name.lower()).strip("-") or "report"
    day = report.recurrence.local_time(run.until or run.since)
    return f"{name}-{day:%Y-%m-%d}-{run.number}.csv"


def _write(change: Change, headings: list[str], parts: dict[int, tuple[Run, list[Any]]]) -> None:
    for run, rows in parts.values():
        name = f"{change.ledger.series(run.number)}{run.parts}"
        change.written[name] = strict_json.encode((headings, rows)).decode()
        run.parts += 1
        run.headings = list(dict.fromkeys([*headings, *run.headings]))
    parts.clear()


def _close(change: Change, report: Report, until: int, was_full: bool) -> None:
    ledger = change.ledger
    run, following = ledger.gathering
    run.until, run.was_full = max(until, run.since), was_full
    run.headings, following.since = run.headings or list(report.columns), run.until
    ledger.runs, ledger.gathering = [*ledger.runs, run], [following, Run(following.number + 1)]
    if report.to and (run.rows or report.send_empty):
        run.delivery = "waiting"
        change.post(RunIsReady(run.number))
    forget_old(change, 0)
    change.is_news = True
