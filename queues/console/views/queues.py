"""The table of queues, and the page of one."""

from html import escape
from typing import Any

from django.http import HttpResponse
from django.utils.safestring import SafeString

from queues.actions import queues as actions
from queues.actions.actors import Actor
from queues.console import replies
from queues.console.charts import counts_chart, timing_chart
from queues.console.fields import read_when
from queues.console.formats import NOTHING, duration, limits_in_words, moment
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.scene import Scene
from queues.console.templating import link
from queues.core import names
from queues.core.errors import InvalidInput
from queues.core.figures import Figures, Step
from queues.core.options import QueueLimits
from queues.core.records import State
from queues.core.search import term
from queues.store import history, summaries

_COLUMNS: tuple[State, ...] = ("queued", "running", "scheduled", "failure", "success")
_OVERVIEW_ROWS = 25
# For a range: the periods of its charts, and those of its figures by task.
_RANGES: dict[str, tuple[Step, int, Step, int]] = {
    "hour": ("minute", 60, "minute", 60),
    "day": ("hour", 24, "hour", 24),
    "week": ("hour", 7 * 24, "day", 7),
}


@page()
def queues(visit: Visit) -> HttpResponse:
    return visit.show("queues", title="Queues", section="queues")


@region("queues")
def queue_table(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    shown = scene.queues
    if parameters.get("brief") and len(shown) > _OVERVIEW_ROWS:
        by_need = sorted(
            shown, key=lambda q: (not q.pause, -q.counts["queued"] - q.counts["failure"])
        )
        shown = sorted(by_need[:_OVERVIEW_ROWS], key=lambda queue: queue.name)
    rows = SafeString("".join(_row(actor, scene, queue) for queue in shown))
    return {"rows": rows, "total": len(scene.queues), "is_cut": len(shown) < len(scene.queues)}


def _row(actor: Actor, scene: Scene, queue: summaries.QueueSummary) -> str:
    """Not a template, since there may be hundreds of these in every tick."""
    name, jobs = escape(queue.name), escape(link("jobs"))
    url = f"{escape(link('queues'))}{name}/"
    counts = "".join(
        f'<td class="number count-{state}" data-label="{state}">'
        f'<a class="{"some" if n else "none"}" href="{jobs}?q=queue:{name}+state:{state}">'
        f"{n:,}</a></td>"
        for state in _COLUMNS
        for n in [queue.counts[state]]
    )
    trend = traffic.sparkline if (traffic := scene.traffic.get(queue.name)) else NOTHING
    button = ""
    if actor.can("manage_queues"):
        request = f'hx-post="{url}resume/"' if queue.pause else f'hx-get="{url}pause/ask/"'
        button = f'<button class="small" {request}>{"Resume" if queue.pause else "Pause"}</button>'
    tags = ' <span class="tag warning">paused</span>' if queue.pause else ""
    if limits := limits_in_words(queue.limits):
        tags += f' <span class="tag" title="It has {limits}">limited</span>'
    return (
        f'<tr id="queue-{name}"><th scope="row"><a href="{url}">{name}</a>{tags}</th>{counts}'
        f'<td class="number wide">{moment(queue.waiting_since, "span")}</td>'
        f'<td class="number wide">{scene.serving[queue.name]}</td>'
        f'<td class="trend wide">{trend}</td><td class="do">{button}</td></tr>'
    )


@page()
def queue(visit: Visit, name: str) -> HttpResponse:
    if not visit.scene.read(summaries.queue_exists(name)):
        problem = f"There is no queue {name!r:.120}. A queue appears with its first job."
        return visit.show("problem", title="No such queue", status=404, problem=problem)
    span = visit.text("range") if visit.text("range") in _RANGES else "hour"
    return visit.show("queue", title=name, section="queues", name=name, span=span, spans=_RANGES)


@region("queue")
def queue_state(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    name = names.check_queue_name(parameters.get("name"))
    summary = scene.read(summaries.summarize_queue(name))
    return {
        "queue": summary,
        "reason": scene.masker.text(summary.pause.reason) if summary.pause else "",
        "workers": scene.serving[name],
        "limits": limits_in_words(summary.limits),
        "looks_empty": not any(summary.counts[state] for state in _COLUMNS),
        "counts": [
            (state, summary.counts[state], link("jobs", q=f"queue:{name} state:{state}"))
            for state in _COLUMNS
        ],
    }


@region("queue-figures", every=2)
def queue_figures(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    name = names.check_queue_name(parameters.get("name"))
    step, count, task_step, task_count = _RANGES.get(parameters.get("range", ""), _RANGES["hour"])
    periods = scene.read(history.queue_history(name, step, count))
    total = Figures()
    for figures in periods.values():
        total.update(figures)
    good = [figures["success"] for figures in periods.values()]
    bad = [_failed_attempts(figures) for figures in periods.values()]
    by_task = scene.read(history.task_figures(name, task_step, task_count))
    queued = scene.read(summaries.count_by_task(name, "queued"))
    return {
        "charts": [
            counts_chart(f"Throughput per {step}", list(periods), "succeeded", "success", good),
            counts_chart(f"Failures per {step}", list(periods), "attempts", "failure", bad),
            timing_chart("Wait", "wait", periods, total),
            timing_chart("Run time", "run", periods, total),
        ],
        "tasks": [
            _task_row(name, task, by_task.get(task, Figures()), queued.get(task, 0))
            for task in sorted(by_task.keys() | queued.keys())
        ],
    }


def _failed_attempts(figures: Figures) -> int:
    return figures["failure"] + figures["retry"] + figures["lost"]


def _task_row(queue: str, task: str, figures: Figures, queued: int) -> dict[str, Any]:
    failed = _failed_attempts(figures)
    return {
        "name": task,
        "url": link("jobs", q=f"queue:{queue} {term('task', task)}"),
        "queued": queued,
        "succeeded": figures["success"],
        "failed": failed,
        "share": f"{failed / (failed + figures['success']):.1%}" if failed else NOTHING,
        "p50": duration(figures.percentile("run", 0.5)),
        "p95": duration(figures.percentile("run", 0.95)),
    }


@page("manage_queues")
def ask_pause(visit: Visit, name: str) -> HttpResponse:
    return visit.dialog("pause", name=names.check_queue_name(name))


@page(method="POST")
def pause(visit: Visit, name: str) -> HttpResponse:
    actions.pause_queue(visit.actor, name, visit.text("reason"), read_when(visit))
    return replies.done(f"Paused {name}.")


@page(method="POST")
def resume(visit: Visit, name: str) -> HttpResponse:
    actions.resume_queue(visit.actor, name)
    return replies.done(f"Resumed {name}.")


@page("manage_queues")
def ask_limits(visit: Visit, name: str) -> HttpResponse:
    summary = visit.scene.read(summaries.summarize_queue(names.check_queue_name(name)))
    return visit.dialog("limits", name=name, limits=summary.limits)


@page(method="POST")
def set_limits(visit: Visit, name: str) -> HttpResponse:
    try:
        per = float(visit.text("per") or 1)
    except ValueError:
        raise InvalidInput("Give the seconds as a number, such as 60 or 0.5.") from None
    limits = QueueLimits(visit.number("concurrency"), visit.number("rate"), per)
    actions.set_limits(visit.actor, name, limits)
    return replies.done(f"{name} now has {limits_in_words(limits) or 'no limits'}.")


@page("manage_queues")
def ask_remove(visit: Visit, name: str) -> HttpResponse:
    counts = visit.scene.read(summaries.summarize_queue(names.check_queue_name(name))).counts
    search = f"queue:{name} state:{','.join(state for state in sorted(counts) if counts[state])}"
    return visit.dialog("remove_queue", name=name, count=sum(counts.values()), search=search)


@page(method="POST")
def remove(visit: Visit, name: str) -> HttpResponse:
    actions.remove_queue(visit.actor, name)
    return replies.go_to(link("queues"))
