"""What a job's page says of a job in one of Yerbie's queues."""

from typing import Any

from queues.console.rows import state_label
from queues.console.scene import Scene
from queues.console.sight import Sight
from queues.core import limits, names, search, yerbie
from queues.core.query import JobQuery
from queues.store import listing

_SIBLINGS = 10
# No index knows a finished job's token. The link to the search finds those beyond these.
_LATEST_JOBS = 3000
_LONGEST_DATA = 64 * limits.KIB


def describe(scene: Scene, sight: Sight) -> dict[str, Any] | None:
    job, record = sight.job, sight.job.record
    if not job.queue_name.startswith(names.YERBIE):
        return None
    facts: dict[str, Any] = {"is_acknowledged": yerbie.is_acknowledged(record)}
    if not sight.is_open:
        return facts
    if job.payload and (java := yerbie.read_java_job(yerbie.data_of(job.payload))):
        facts["job_class"] = sight.text(java.job_class[: limits.TASK_NAME])
        if record.extra.large <= _LONGEST_DATA:
            facts["arguments"] = sight.json(java.arguments)
    if token := record.extra.unique:
        query = JobQuery(only_queues=(job.queue_name,), uniques=(token,))
        found = listing.find_jobs(query, scene.masker, limit=_SIBLINGS, budget=_LATEST_JOBS)
        others = [each for each in scene.read(found).jobs if each.key != job.key]
        facts["siblings"] = [(each, state_label(each.record)) for each in others]
        facts["token"], facts["search"] = sight.text(token), search.term("unique", token)
    return facts
