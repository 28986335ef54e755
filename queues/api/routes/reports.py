"""Reports and their runs."""

from datetime import datetime
from typing import Annotated

import msgspec
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from ninja import Path

from queues.actions import reporting
from queues.actions.actors import Actor
from queues.api import bodies
from queues.api.endpoints import Routes
from queues.api.problems import blaming
from queues.api.routes.notifications import Delivery, delivery_of
from queues.core.recurrence import Recurrence, check_zone
from queues.core.reporting.columns import check_columns, check_kind_texts
from queues.core.reporting.destinations import Email
from queues.core.reporting.ledger import Ledger, Run, Status
from queues.core.reporting.rules import Report, check_filter, check_name
from queues.core.times import to_datetime
from queues.store import get_store, registry

routes = Routes("Reports")


class NewReport(bodies.Body):
    """`columns` maps headings to JSON pointers into the job. `filter` is a search."""

    columns: dict[str, str]
    cron: str
    timezone: str = "UTC"
    filter: str = ""
    kind_texts: dict[str, str] = {}
    addresses: list[str] = []
    send_empty: bool = False


class RunDocument(msgspec.Struct):
    """It has the jobs that finished from `since` and before `until`, which is null so far."""

    number: int
    since: datetime
    until: datetime | None
    rows: int
    was_full: bool
    delivery: str


class ReportDocument(msgspec.Struct):
    name: str
    columns: dict[str, str]
    cron: str
    timezone: str
    filter: str | None
    kind_texts: dict[str, str]
    addresses: list[str]
    send_empty: bool
    in_code: bool
    status: Status
    next_run: datetime | None
    delivery: Delivery
    runs: list[RunDocument]  # the current one first


@routes.get("/reports", "view")
def list_reports(actor: Actor) -> bodies.Page[ReportDocument]:
    found = reporting.list_rules(actor, "report")
    return bodies.Page([_document(actor, each) for each in found], None)


@routes.get("/reports/{name}", "view")
def read_report(actor: Actor, name: str) -> ReportDocument:
    return _document(actor, reporting.find_rule(actor, "report", name))


@routes.put(
    "/reports/{name}",
    *("view", *reporting.TO_EDIT["report"]),
    example={"columns": {"Job": "/id", "Outcome": "/outcome"}, "cron": "@daily"},
)
def save_report(actor: Actor, name: str, body: NewReport) -> ReportDocument:
    """Create or replace it. It keeps its runs."""
    with blaming("name"):
        check_name(name)
    with blaming("columns"):
        check_columns(body.columns)
    with blaming("kind_texts"):
        check_kind_texts(body.kind_texts)
    with blaming("filter"):
        check_filter(body.filter)
    with blaming("timezone"):
        check_zone(body.timezone)
    with blaming("cron"):
        Recurrence.checked(body.cron)
    with blaming("addresses"):
        to = Email(tuple(body.addresses)) if body.addresses else None
    report = Report.checked(
        name,
        body.columns,
        body.cron,
        body.timezone,
        body.filter,
        body.kind_texts,
        to,
        body.send_empty,
    )
    return _document(actor, reporting.save_rule(actor, report))


@routes.patch("/reports/{name}", "view", "manage_queues", example={"paused": True})
def pause_or_resume_report(actor: Actor, name: str, body: bodies.Pausing) -> ReportDocument:
    """While it is paused it gathers rows, and sends nothing."""
    return _document(actor, reporting.set_paused(actor, "report", name, body.paused))


@routes.delete("/reports/{name}", *reporting.TO_EDIT["report"])
def delete_report(actor: Actor, name: str) -> None:
    """Its runs go with it."""
    reporting.delete_rule(actor, "report", name)


@routes.post("/reports/{name}/runs", "view", "manage_queues", statuses=(202,))
def run_report_now(actor: Actor, name: str) -> ReportDocument:
    """End the current run and send it, within a moment."""
    return _document(actor, reporting.run_report_now(actor, name))


@routes.get("/reports/{name}/runs/{number}", "view", "view_payloads", result=("text/csv",))
def download_run(actor: Actor, name: str, number: Annotated[int, Path(ge=1)]) -> HttpResponse:
    """The current run has its rows so far."""
    filename, content = reporting.download_run(actor, name, number)
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(content, "text/csv; charset=utf-8", headers=headers)


def _run(run: Run) -> RunDocument:
    since, until = to_datetime(run.since), to_datetime(run.until) if run.until else None
    return RunDocument(run.number, since, until, run.rows, run.was_full, run.delivery)


def _document(actor: Actor, ledger: Ledger) -> ReportDocument:
    report, status = ledger.rule, ledger.status(get_store().run(registry.now()))
    assert isinstance(report, Report)
    return ReportDocument(
        report.name,
        report.columns,
        report.recurrence.cron,
        report.recurrence.timezone,
        reporting.filter_for(actor, report),
        report.kind_texts,
        list(report.to.addresses) if isinstance(report.to, Email) else [],
        report.send_empty,
        ledger.in_code,
        status,
        to_datetime(ledger.next_at) if status == "active" else None,
        delivery_of(ledger.outbox),
        list(map(_run, ledger.latest_runs)),
    )
