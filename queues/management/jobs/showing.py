"""`jobs show`."""

import textwrap
from argparse import Namespace
from collections.abc import Iterator

import msgspec
from django.core.management.base import CommandError
from django.utils import timezone

from queues.actions.actors import Actor
from queues.actions.finding import read_job
from queues.actions.job_documents import JobDocument, Presenter, UpdateDocument
from queues.core import strict_json
from queues.core.records import FINISHED, JobDetail
from queues.core.times import describe_duration
from queues.management.terminal import NOT_DONE, STYLES, Styled, Terminal, coloured, local_time
from queues.store import awaiting, dependencies, get_store, reading

_LOOK_EVERY = 0.2
_LONGEST_VALUE = 4000


def show_job(options: Namespace, terminal: Terminal) -> None:
    if options.follow:
        return follow(options.id, terminal)
    presenter, job = Presenter(Actor.of_shell()), _read(options.id)
    document = presenter.job(job)
    log = presenter.updates(job, get_store().run(reading.read_whole_log(job.queue_name, job.key)))
    if terminal.as_json:
        return terminal.json({**msgspec.structs.asdict(document), "updates": log})
    _describe(document, terminal)
    if job.record.extra.waits:
        needs = get_store().run(dependencies.needs_of(job.queue_name, job.key))
        terminal.line(Styled("Waits for ", "dim"), " ".join(needs))
    if log:
        terminal.line(Styled("\nLog", "bold"))
        _print_updates(log, terminal)
    return None


def follow(job_id: str, terminal: Terminal) -> None:
    """For scripts, each update is a line of JSON, and the job is the last line."""
    presenter = Presenter(Actor.of_shell())
    for updates in _updates_until_it_ends(_read(job_id), presenter, terminal):
        if terminal.as_json:
            for update in updates:
                terminal.json(update, one_line=True)
        else:
            _print_updates(updates, terminal)
    document = presenter.job(_read(job_id))
    if terminal.as_json:
        terminal.json(document, one_line=True)
    else:
        terminal.line()
        _describe(document, terminal)
    if document.state != "success":
        raise CommandError(f"Job {document.id} did not succeed.", returncode=NOT_DONE)


def _updates_until_it_ends(
    job: JobDetail, presenter: Presenter, terminal: Terminal
) -> Iterator[list[UpdateDocument]]:
    store, offset, told = get_store(), 0, ""
    with awaiting.watch_job(store, job.key) as pause:
        while True:
            # Before the log, so that the log is whole once this says that the job has ended.
            found = store.run(reading.await_job(job.queue_name, job.key))
            record = found.record if found else None
            part = store.run(reading.read_log(job.queue_name, job.key, offset))
            is_behind, offset = offset < part.end < part.size, part.end
            yield presenter.updates(job, part.updates)
            if is_behind:
                continue
            if record is None or record.state in (*FINISHED, "deleted"):
                return
            share = record.extra.progress
            news = f"{record.state} {int(share * 10) * 10}%" if share else record.state
            if news != told and not terminal.as_json:
                terminal.remark(f"({news})")
            told = news
            pause(_LOOK_EVERY)


def _read(job_id: str) -> JobDetail:
    return get_store().run(read_job(Actor.of_shell(), job_id))


def _describe(job: JobDocument, terminal: Terminal) -> None:
    terminal.line(Styled(job.task, "bold"), f"  {job.id}  ", coloured(job.state))
    facts = {
        "Queue": job.queue_name + (f", priority {job.priority}" if job.priority else ""),
        "Enqueued": local_time(job.enqueued_at),
        "Due": job.state == "scheduled" and local_time(job.run_after),
        "Running": job.state == "running" and f"on {job.worker}",
        "Progress": job.state == "running" and job.progress and f"{job.progress:.0%}",
        "Finished": job.finished_at and local_time(job.finished_at),
        "Args": job.args and _value(job.args),
        "Kwargs": job.kwargs and _value(job.kwargs),
        "Result": job.state == "success" and _value(job.result),
    }
    for name, fact in facts.items():
        if isinstance(fact, str):
            terminal.line(Styled(f"{name:<10}", "dim"), fact)
    if job.error:
        kind = f" ({job.error.kind})" if job.error.kind else ""
        terminal.line(Styled(f"\n{job.error.type}: {job.error.message}{kind}", "bold red"))
        if job.error.traceback:
            terminal.line(textwrap.indent(job.error.traceback.rstrip(), "  "))
    if job.history:
        terminal.line()
        attempts: Iterator[list[str | Styled]] = (
            [
                str(each.number),
                coloured(each.outcome),
                local_time(each.started_at),
                describe_duration(each.run_time),
                each.worker,
                f"{each.error.type}: {each.error.message:.200}" if each.error else "",
            ]
            for each in job.history
        )
        headings = ["ATTEMPT", "OUTCOME", "STARTED", "TOOK", "WORKER", "ERROR"]
        terminal.table(headings, attempts, numbers=["TOOK"], elastic=["WORKER", "ERROR"])
    for note in job.notes:
        terminal.line(Styled(local_time(note.at), "dim"), f"  {note.verb} by {note.actor}")


def _print_updates(updates: list[UpdateDocument], terminal: Terminal) -> None:
    parts: list[str | Styled] = []
    for update in updates:
        data = "" if update.data is None else "  " + strict_json.encode(update.data).decode()
        parts += [
            Styled(f"{timezone.localtime(update.at):%H:%M:%S} ", "dim"),
            Styled(f"{update.level:<8}", STYLES.get(update.level, "")),
            # Indented, so that one update cannot pass for two.
            update.status.replace("\n", "\n    ") + data,
            "\n",
        ]
    if parts:
        terminal.line(*parts[:-1])


def _value(value: object) -> str:
    text = strict_json.encode(value).decode()
    if len(text) > _LONGEST_VALUE:
        return f"{text[:_LONGEST_VALUE]}… (--json has all {len(text):,} characters)"
    return text
