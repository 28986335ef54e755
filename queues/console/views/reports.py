"""Reports, their runs, and the form that defines one."""

from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from queues.actions import reporting
from queues.actions.actors import Actor
from queues.console import replies
from queues.console.formats import cut
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.console.templating import link
from queues.core.errors import InvalidInput
from queues.core.reporting import runs
from queues.core.reporting.destinations import Email
from queues.core.reporting.ledger import Ledger
from queues.core.reporting.rules import Report

_PREVIEW_ROWS = 100
_FIRST_COLUMNS = {"Job": "/id", "Task": "/task", "Finished": "/finished_at", "Outcome": "/outcome"}


@page()
def reports(visit: Visit) -> HttpResponse:
    return visit.show("reports", title="Reports", section="reports")


@region("reports", every=0.5)
def report_table(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    return {
        "rows": [_describe(actor, scene, each) for each in reporting.list_rules(actor, "report")]
    }


@page()
def report(visit: Visit, name: str) -> HttpResponse:
    name = reporting.find_rule(visit.actor, "report", name).rule.name
    return visit.show("report", title=name, section="reports", name=name)


@region("report", every=0.5)
def report_state(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    try:
        ledger = reporting.find_rule(actor, "report", parameters.get("name", ""))
    except reporting.RuleNotFound as error:
        return {"gone": error}
    kept = {"seconds": scene.store.settings.keep_reports, "runs": runs.RUNS_KEPT}
    return _describe(actor, scene, ledger) | {"kept": kept}


def _describe(actor: Actor, scene: Scene, ledger: Ledger) -> dict[str, Any]:
    assert isinstance(ledger.rule, Report)
    return {
        "ledger": ledger,
        "rule": ledger.rule,
        "status": ledger.status(scene.now),
        "columns": list(ledger.rule.columns.items()),
        "filter": reporting.filter_for(actor, ledger.rule),
    }


@page("view_payloads")
def preview(visit: Visit, name: str, number: int) -> HttpResponse:
    ledger, run, rows = reporting.preview_run(visit.actor, name, number, _PREVIEW_ROWS)
    cells = [["" if cell is None else cut(str(cell), 200) for cell in row] for row in rows]
    context: dict[str, Any] = {"name": ledger.rule.name, "run": run, "rows": cells}
    return visit.show("run", title=f"Run {number}", section="reports", **context)


@page("view_payloads")
def download(visit: Visit, name: str, number: int) -> HttpResponse:
    filename, content = reporting.download_run(visit.actor, name, number)
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(content, "text/csv; charset=utf-8", headers=headers)


@page(*reporting.TO_EDIT["report"])
def ask_save(visit: Visit) -> HttpResponse:
    name = visit.text("name")
    found = reporting.find_rule(visit.actor, "report", name).rule if name else None
    rule = found if isinstance(found, Report) else None
    return visit.dialog(
        "report",
        rule=rule,
        columns=_as_lines(rule.columns if rule else _FIRST_COLUMNS),
        kind_texts=_as_lines(rule.kind_texts if rule else {}),
        cron=rule.recurrence.cron if rule else "0 6 * * *",
        zone=rule.recurrence.timezone if rule else str(visit.zone),
    )


@page(*reporting.TO_EDIT["report"], method="POST")
def save(visit: Visit) -> HttpResponse:
    rule = Report.checked(
        visit.text("name"),
        _read_lines(visit.text("columns"), "Columns", "Heading = /pointer"),
        visit.text("cron"),
        visit.text("timezone") or None,
        visit.text("filter"),
        _read_lines(visit.text("kind_texts"), "Texts", "kind = Text"),
        Email(visit.text("addresses")) if visit.text("addresses") else None,
        bool(visit.text("send_empty")),
    )
    reporting.save_rule(visit.actor, rule, is_new=not visit.text("exists"))
    return replies.go_to(link("report", rule.name))


@page(method="POST")
def run_now(visit: Visit, name: str) -> HttpResponse:
    reporting.run_report_now(visit.actor, name)
    return replies.done("The current run ends now, and the next one starts here.")


def _as_lines(pairs: dict[str, str]) -> str:
    return "\n".join(f"{name} = {value}" for name, value in pairs.items())


def _read_lines(text: str, field: str, form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1):
        # A tab is what two cells of a spreadsheet are pasted with.
        separator = next((each for each in (" = ", "=", "\t") if each in line.strip()), None)
        if separator:
            name, _, value = map(str.strip, line.strip().partition(separator))
            if name in pairs:
                raise InvalidInput(f"{field}, line {number}: {name!r:.80} is given twice.")
            pairs[name] = value
        elif line.strip():
            raise InvalidInput(f"{field}, line {number}: write it as {form}.")
    return pairs
