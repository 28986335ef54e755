"""An OADA tree as a producer and a Node worker use it, and the jobs that Jobsite makes of it."""

import asyncio
import contextlib
import threading
from datetime import UTC, datetime

from queues.core import ksuid
from queues.core.query import JobQuery
from queues.core.records import STATES
from queues.duties.standing import Duties
from queues.oada import OadaError, Service, do_job, post_job
from queues.oada.sharing import BlockingClient
from queues.oada.tree import Layout, entries_of
from queues.store import get_store, listing, reading, services
from queues.store.changing import Change, change_jobs
from tests.support.waiting import eventually


def today():
    return datetime.now(UTC).astimezone().date().isoformat()


class Tree:
    def __init__(self, server, name="mailer", is_old=False):
        self.server, self.name, self.layout = server, name, Layout(name, is_old)
        self.oada = BlockingClient(server)
        self.target = {"domain": server.domain, "token": server.token} if server.domain else {}

    def service(self, **options):
        return Service(self.name, **self.target, **options)

    def post(self, job_type="email", **config):
        job = {"service": self.name, "type": job_type, "config": config}
        return post_job(job, **self.target).removeprefix("resources/")

    def do(self, job_type="email", **config):
        job = {"service": self.name, "type": job_type, "config": config}
        return do_job(job, timeout=20, **self.target)

    def link(self, document, key=None):
        key = key or ksuid.new()
        self.oada.put(f"/resources/{key}", document)
        self.relink(key)
        return key

    def relink(self, key):
        self.oada.put(
            self.layout.pending, {key: {"_id": f"resources/{key}"}}, tree=self.layout.tree
        )

    def read(self, path):
        try:
            return self.oada.get(path)
        except OadaError as error:
            if error.status != 404:
                raise
        return None

    def document(self, key):
        return self.read(f"/resources/{key}")

    def pending(self):
        return set(entries_of(self.read(self.layout.pending)))

    def listed(self, status, kind=None):
        days = self.layout.kind(kind) if kind else self.layout.outcomes(status)
        return set(entries_of(self.read(f"{days}/day-index/{today()}")))

    def filed(self, key, status):
        """Waits until the job is listed and unlinked, and returns its document."""
        eventually(lambda: key in self.listed(status) and key not in self.pending())
        return self.read(f"{self.layout.day(status, today())}/{key}")

    def statuses(self, key):
        updates = self.document(key).get("updates", {})
        return [updates[each]["status"] for each in sorted(updates)]

    def update(self, key, status, meta=None, at=None):
        time = (at or datetime.now(UTC)).isoformat()
        self.oada.post(f"/resources/{key}/updates", {"status": status, "time": time, "meta": meta})

    def finish(self, key, status, result, day=None):
        """As a Node worker does."""
        self.oada.put(f"/resources/{key}", {"status": status, "result": result})
        self.update(key, status, "Runner finshed")
        link = {key: self.layout.filed_link(f"resources/{key}")}
        self.oada.put(self.layout.day(status, day or today()), link, tree=self.layout.tree)
        self.oada.delete(f"{self.layout.pending}/{key}")

    def jobs(self):
        """Ours, by the key of their link."""
        store = get_store()
        query = JobQuery(states=(*STATES, "deleted"), queues=(f"oada:{self.name}",))
        found = store.run(listing.find_jobs(query, store.settings.masker, limit=5000)).jobs
        by_key = {job.record.extra.origin.key: job for job in found}
        assert len(by_key) == len(found)
        return by_key

    def job(self, key, state):
        """Waits until our job is in that state."""

        def found():
            job = self.jobs().get(key)
            return job and job.record.state == state and job

        job = eventually(found, what=lambda: f"{state}, not {self.jobs()[key].record}")
        return get_store().run(reading.read_job(job.queue_name, job.key))

    def log(self, key):
        job = self.jobs()[key]
        return get_store().run(reading.read_whole_log(job.queue_name, job.key))

    def act(self, verb, *keys, **options):
        jobs = self.jobs()
        located = [(jobs[key].queue_name, jobs[key].key) for key in keys]
        return get_store().run(change_jobs(Change(verb, "ada", **options), located))

    def connections(self):
        found = get_store().run(services.connections())
        return {each.source: each for each in found if each.service == self.name}


@contextlib.contextmanager
def duties():
    """Those of a web process, which runs no jobs."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(Duties(get_store()).keep())
    thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])])
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()
        loop.close()
