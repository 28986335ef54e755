"""The words that the search box completes."""

from django.http import HttpResponse, JsonResponse

from queues.console.formats import cut
from queues.console.pages import Visit, page
from queues.core.names import short_name
from queues.core.query import JobQuery
from queues.core.records import STATES
from queues.core.search import KEYWORDS, TIME_KEYWORDS
from queues.store import registry, summaries


@page()
def vocabulary(visit: Visit) -> HttpResponse:
    """Each word with its values."""
    scene, read = visit.scene, visit.scene.read
    tasks, days = read(registry.tasks()), ["today", "yesterday"]
    failing = JobQuery(only_queues=scene.queues_with("failure"))
    words = {
        "state": [*STATES, "deleted"],
        "queue": [queue.name for queue in scene.queues],
        "task": sorted({short_name(task.name) for task in tasks}),
        "kind": [kind for kind, _ in read(summaries.count_by_kind(failing)).most_common(200)],
        "worker": [worker.id for worker in scene.workers],
        **dict.fromkeys(("day", "since", "until"), days),
    }
    if visit.actor.can("view_payloads"):
        groups, _ = read(summaries.failure_groups(failing, [0, 1]))
        words["error"] = sorted({cut(group.sample.type, 100) for group in groups if group.sample})
        named = (p.name for t in tasks for p in t.parameters if not p.kind.startswith("VAR"))
        for name in sorted(set(named)):
            if not scene.masker.is_secret(name):
                words[f"arg.{name}" if name.lower() in (*KEYWORDS, *TIME_KEYWORDS) else name] = []
    return JsonResponse(words)
