"""The first page: what is wrong, and the last hour."""

from typing import Any

from django.http import HttpResponse

from queues.actions.actors import Actor
from queues.console.charts import counts_chart
from queues.console.diagnosis import diagnose
from queues.console.pages import Visit, page
from queues.console.regions import Parameters, region
from queues.console.scene import Scene

_FINDINGS_SHOWN = 6


@page()
def overview(visit: Visit) -> HttpResponse:
    return visit.show("overview", title="Overview", section="overview")


@region("diagnosis")
def diagnosis(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    findings = diagnose(actor, scene)
    return {
        "findings": findings[:_FINDINGS_SHOWN],
        "more": len(findings[_FINDINGS_SHOWN:]),
        "workers": len(scene.live_workers),
        "running": scene.total("running"),
        "health": scene.health,
    }


@region("traffic", every=1)
def traffic(actor: Actor, scene: Scene, parameters: Parameters) -> dict[str, Any]:
    queues = list(scene.traffic.values())
    if not queues:
        return {}
    good = [sum(minute) for minute in zip(*(each.succeeded for each in queues), strict=True)]
    bad = [sum(minute) for minute in zip(*(each.failed for each in queues), strict=True)]
    minutes = queues[0].minutes
    return {
        "charts": [
            counts_chart("Throughput per minute", minutes, "succeeded this hour", "success", good),
            counts_chart("Failures per minute", minutes, "attempts this hour", "failure", bad),
        ]
    }
