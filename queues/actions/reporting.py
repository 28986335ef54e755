"""Acting on notifications and reports.

Only an administrator decides where notifications go, since endpoints are credentials and a
message holds a job's arguments. Whoever may view payloads and manage queues may have a report.
"""

import itertools
from collections.abc import Callable
from typing import Any

from queues.actions.actors import Actor, Permission
from queues.actions.audit import audited
from queues.core.errors import InvalidInput, JobsiteError
from queues.core.reporting import runs
from queues.core.reporting.destinations import Destination, Slack, Webhook
from queues.core.reporting.ledger import Change, Ledger, Run
from queues.core.reporting.messages import Notice
from queues.core.reporting.rules import Kind, Report, Rule, key_of
from queues.core.spreadsheet import Cell
from queues.store import get_store, ledgers

TO_EDIT: dict[Kind, tuple[Permission, ...]] = {
    "notification": ("administer",),
    "report": ("manage_queues", "view_payloads"),
}
_TESTS_WAITING = 10


class RuleNotFound(JobsiteError, LookupError):
    """No notification, report or run has this name."""


def list_rules(actor: Actor, kind: Kind) -> list[Ledger]:
    """The ledgers hold credentials: of a destination, show only its `str`."""
    _require(actor)
    return [each for each in get_store().run(ledgers.all_ledgers()) if each.rule.kind == kind]


def find_rule(actor: Actor, kind: Kind, name: str) -> Ledger:
    _require(actor)
    found = get_store().run(ledgers.find_ledger(key_of(kind, name)))
    if found is None:
        raise RuleNotFound(f"There is no {kind} {name:.100}.")
    return found


def filter_for(actor: Actor, report: Report) -> str | None:
    """None if it would tell the actor something about payloads."""
    if report.query.reads_arguments and not actor.can("view_payloads"):
        return None
    return get_store().settings.masker.text(report.filter)


def endpoint(actor: Actor, name: str, type: str, url: str, secret: str) -> Destination:
    """A notification's Slack or Webhook. What is left empty stays as it was saved."""
    _require(actor, "administer")
    saved = get_store().run(ledgers.find_ledger(key_of("notification", name)))
    former = saved.rule.to if saved else None
    if type == "slack":
        return Slack(url.strip() or (former.url if isinstance(former, Slack) else ""))
    if isinstance(former, Webhook):
        return Webhook(url.strip() or former.url, secret.strip() or former.secret)
    return Webhook(url, secret)


def save_rule(actor: Actor, rule: Rule, *, is_new: bool = False) -> Ledger:
    """Create it, or unless it `is_new`, replace the one of that name."""
    _require(actor, *TO_EDIT[rule.kind])
    store = get_store()

    def save(change: Change) -> None:
        _refuse_if_in_code(change)
        if is_new and not change.is_new:
            raise InvalidInput(f"There already is a {rule.kind} named {rule.name}.")
        change.ledger.declared_at, change.ledger.versions = 0, {}
        change.define(rule)

    with audited(actor, f"save {rule.kind}", rule.name, to=str(rule.to or "nobody")):
        store.run(ledgers.change(store, rule.key, save, rule))
        store.run(ledgers.keep_subscribed())
    return find_rule(actor, rule.kind, rule.name)


def delete_rule(actor: Actor, kind: Kind, name: str) -> None:
    """What it has yet to send goes with it, and so do a report's runs."""
    _require(actor, *TO_EDIT[kind])

    def delete(change: Change) -> None:
        _refuse_if_in_code(change)
        change.remove()

    _act(actor, "delete", kind, name, delete)
    get_store().run(ledgers.keep_subscribed())


def set_paused(actor: Actor, kind: Kind, name: str, paused: bool) -> Ledger:
    _require(actor, "manage_queues")

    def pause(change: Change) -> None:
        change.take_up_again()
        change.ledger.paused, change.is_news = paused, True

    _act(actor, "pause" if paused else "resume", kind, name, pause)
    return find_rule(actor, kind, name)


def send_test(actor: Actor, name: str) -> Ledger:
    """It goes the way of any message. What waits for a failing endpoint is tried again now."""
    _require(actor, "manage_queues")

    def test(change: Change) -> None:
        _refuse_if_idle(change)
        outbox = change.ledger.outbox
        if outbox.waiting < _TESTS_WAITING:
            change.post(Notice(change.new_message_id(), change.ledger.rule.name, []))
        outbox.due_at, change.is_news = 0, True

    _act(actor, "test", "notification", name, test)
    return find_rule(actor, "notification", name)


def run_report_now(actor: Actor, name: str) -> Ledger:
    """End the current run within a moment. The next one starts there."""
    _require(actor, "manage_queues")

    def run(change: Change) -> None:
        _refuse_if_idle(change)
        ledger = change.ledger
        ledger.next_at, ledger.outbox.due_at = min(ledger.next_at, change.now), 0
        change.is_news = True

    _act(actor, "run", "report", name, run)
    return find_rule(actor, "report", name)


def preview_run(
    actor: Actor, name: str, number: int, rows: int
) -> tuple[Ledger, Run, list[list[Cell]]]:
    """With up to `rows` of the run's first rows. The run's headings are filled in."""
    ledger, _, run = _find_run(actor, name, number)
    parts = get_store().run(ledgers.read_run(ledger, run, rows))
    return ledger, run, list(itertools.islice(runs.table(run.headings, parts), rows))


def download_run(actor: Actor, name: str, number: int) -> tuple[str, bytes]:
    """The file's name and content. The current run has its rows so far."""
    ledger, report, run = _find_run(actor, name, number)
    with audited(actor, "download report", report.name, run=number) as entry:
        entry.total = run.rows
        parts = get_store().run(ledgers.read_run(ledger, run))
    return runs.filename(report, run), runs.as_csv(run.headings, parts)


def _find_run(actor: Actor, name: str, number: int) -> tuple[Ledger, Report, Run]:
    _require(actor, "view_payloads")
    ledger = find_rule(actor, "report", name)
    report, run = ledger.rule, runs.find_run(ledger, number)
    if run is None or not run.since or not isinstance(report, Report):
        raise RuleNotFound(f"The report {report.name} has no run {number}, or no longer keeps it.")
    run.headings = run.headings or list(report.columns)
    return ledger, report, run


def _require(actor: Actor, *permissions: Permission) -> None:
    actor.require("view", *permissions)
    actor.require_every_queue("Notifications and reports can span queues")


def _act(actor: Actor, verb: str, kind: Kind, name: str, step: Callable[[Change], Any]) -> None:
    rule, store = find_rule(actor, kind, name).rule, get_store()
    with audited(actor, f"{verb} {kind}", rule.name):
        store.run(ledgers.change(store, rule.key, step))


def _refuse_if_in_code(change: Change) -> None:
    ledger = change.ledger
    if ledger.in_code and not ledger.is_orphaned(change.now):
        raise InvalidInput(
            f"The {ledger.rule.kind} {ledger.rule.name} is declared in code. "
            "Change or remove it there, or pause it."
        )


def _refuse_if_idle(change: Change) -> None:
    if change.ledger.paused:
        raise InvalidInput("It is paused. Resume it first.")
    if change.ledger.is_orphaned(change.now):
        raise InvalidInput("It is declared in code that no running worker has.")
