"""`jobs list` and `jobs count`."""

from argparse import Namespace

from queues.actions.actors import Actor
from queues.actions.finding import count_matching, whole_jobs
from queues.actions.job_documents import Presenter
from queues.core import names, strict_json
from queues.core.errors import InvalidInput
from queues.core.masking import Masker
from queues.core.records import StoredJob
from queues.core.search import likely_meant
from queues.core.times import SECOND, describe_duration
from queues.management.jobs.options import read_search
from queues.management.terminal import Styled, Terminal, coloured
from queues.store import get_store, listing, registry

_MOST_ROWS = 10_000
_LONGEST_CALL = 100


def list_jobs(options: Namespace, terminal: Terminal) -> None:
    if not 1 <= options.limit <= _MOST_ROWS:
        raise InvalidInput(f"--limit must be from 1 to {_MOST_ROWS:,}. `jobs export` has no limit.")
    store, (query, search) = get_store(), read_search(options)
    masker = store.settings.masker
    rows: list[StoredJob] = []
    cursor = options.cursor
    # A scan pauses now and then, with a page that is not full.
    while len(rows) < options.limit:
        room = options.limit - len(rows)
        page = store.run(listing.find_jobs(query, masker, limit=room, cursor=cursor))
        rows += page.jobs
        if not (cursor := page.next):
            break
    if terminal.as_json:
        items = map(Presenter(Actor.of_shell()).job, whole_jobs(rows, logs=False))
        return terminal.json({"items": list(items), "next": cursor})
    if not rows:
        hint = f" Did you mean {meant}?" if (meant := likely_meant(search)) else ""
        return terminal.remark(f"No job matches.{hint}" if search else "There are no jobs.")
    now = store.run(registry.now())
    headings = ["ID", "STATE", "JOB", "ATTEMPTS", "TOOK", "WHEN", "ERROR"]
    if not any(row.record.extra.error_line for row in rows):
        headings.pop()
    terminal.table(
        headings,
        (_row(job, now, masker)[: len(headings)] for job in rows),
        numbers=["ATTEMPTS", "TOOK", "WHEN"],
        elastic=["JOB", "ERROR"],
    )
    if cursor:
        terminal.remark(f"To go on, add --cursor {cursor}")
    return None


def _row(job: StoredJob, now: int, masker: Masker) -> list[str | Styled]:
    record, masker = job.record, masker.knowing(job.payload)
    if record.state == "scheduled" and record.extra.waits:
        when = "blocked" if record.extra.blocked_by else "after others"
    elif record.state == "scheduled" and record.due_at > now:
        when = f"in {_duration(record.due_at - now)}"
    else:
        when = f"{_duration(max(now - record.changed_at, SECOND))} ago"
    return [
        job.id,
        coloured(record.state),
        _as_call(job, masker),
        str(record.attempts),
        _duration(record.run_time) if record.run_time else "",
        when,
        masker.text(record.extra.error_line),
    ]


def _as_call(job: StoredJob, masker: Masker) -> str:
    named = masker.payload(job.payload).named() if job.payload else []
    arguments = ", ".join(
        f"{name}={strict_json.encode(value).decode()}".removeprefix("=") for name, value in named
    )
    if len(arguments) > _LONGEST_CALL:
        arguments = arguments[: _LONGEST_CALL - 1] + "…"
    return f"{names.short_name(job.record.task)}({arguments})"


def count_jobs(options: Namespace, terminal: Terminal) -> None:
    total = count_matching(read_search(options)[0])
    terminal.answer({"count": total, "next": None}, str(total))


def _duration(microseconds: int) -> str:
    return describe_duration(microseconds / SECOND)
