"""What the pages of notifications and reports share: pausing and deleting."""

from django.http import HttpResponse

from queues.actions import reporting
from queues.console import replies
from queues.console.pages import Visit, page
from queues.console.templating import link
from queues.core.reporting.rules import Kind

_LOSS = {
    "notification": "Messages that it has yet to deliver are dropped.",
    "report": "Its runs go with it, and so do the rows that it has gathered since the last one.",
}


@page(method="POST")
def pause(visit: Visit, kind: Kind, name: str) -> HttpResponse:
    ledger = reporting.set_paused(visit.actor, kind, name, not visit.request.GET.get("resume"))
    return replies.done(f"{'Paused' if ledger.paused else 'Resumed'} {ledger.rule.name}.")


@page()
def ask_delete(visit: Visit, kind: Kind, name: str) -> HttpResponse:
    visit.actor.require(*reporting.TO_EDIT[kind])
    name = reporting.find_rule(visit.actor, kind, name).rule.name
    url = link("delete-rule", kind, name)
    return visit.dialog("delete", kind=kind, name=name, loss=_LOSS[kind], url=url)


@page(method="POST")
def delete(visit: Visit, kind: Kind, name: str) -> HttpResponse:
    reporting.delete_rule(visit.actor, kind, name)
    return replies.go_to(link(f"{kind}s"))
