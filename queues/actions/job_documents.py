"""The JSON form of a job, as far as one actor may see it."""

from queues.actions.actors import Actor
from queues.core.job_documents import AttemptDocument as AttemptDocument
from queues.core.job_documents import Documenter, NoMasks
from queues.core.job_documents import ErrorDocument as ErrorDocument
from queues.core.job_documents import JobDocument as JobDocument
from queues.core.job_documents import UpdateDocument as UpdateDocument
from queues.core.masking import Masker
from queues.core.records import StoredJob
from queues.store import get_store


class Presenter(Documenter):
    """Makes documents for one actor. Only an administrator can have them `unmasked`."""

    def __init__(self, actor: Actor, *, unmasked: bool = False) -> None:
        actor.require("view")
        if unmasked:
            actor.require("view_payloads", "administer")
        self._actor = actor
        masker = None if unmasked else get_store().settings.masker
        super().__init__(masker, actor.can("view_payloads"))

    def _masker_for(self, job: StoredJob) -> Masker | NoMasks:
        self._actor.require(queue=job.queue_name)
        return super()._masker_for(job)
