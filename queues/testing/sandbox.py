"""What a test can ask about its jobs, and do with them."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, Self

from asgiref.sync import sync_to_async

from queues import transactions
from queues.core import names
from queues.core.errors import JobFailed
from queues.core.query import JobQuery
from queues.core.records import State, StoredJob
from queues.declaring import known_tasks
from queues.jobs import Job, get_job
from queues.store import changing, get_store, listing, registry
from queues.testing import executor
from queues.testing.server import private_store
from queues.worker.loading import task_specs
from queues.worker.options import WorkerOptions

_SHOWN = 20


class Jobs(contextlib.ExitStack):
    """While it is entered, jobs go to an empty private store, and run only when asked to.

    A `task` is one of Jobsite's or of django.tasks, or its name.
    """

    def __enter__(self) -> Self:
        self.enter_context(private_store())
        self.enter_context(transactions.committing_within_tests())
        # For code that enqueues by name, as the REST API does.
        get_store().run(registry.publish_tasks(task_specs()))
        return self

    def enqueued(self, task: Any = None) -> list[Job]:
        """The jobs that are queued or scheduled, oldest first."""
        name = None if task is None else _name_of(task)
        rows = [row for row in _rows("queued", "scheduled") if name in (None, row.record.task)]
        return [get_job(row.id) for row in sorted(rows, key=lambda row: row.record.enqueued_at)]

    def assert_enqueued(self, task: Any, /, *args: Any, **kwargs: Any) -> Job:
        """Returns the one waiting job that has these arguments, and perhaps others."""
        __tracebackhide__ = True
        matching = self._matching(task, args, kwargs)
        if len(matching) != 1:
            raise self._mismatch("one job", len(matching), _call(_name_of(task), args, kwargs))
        return matching[0]

    def assert_not_enqueued(self, task: Any = None, /, *args: Any, **kwargs: Any) -> None:
        """Without a task: no job is waiting at all."""
        __tracebackhide__ = True
        if matching := self._matching(task, args, kwargs):
            wanted = "any task" if task is None else _call(_name_of(task), args, kwargs)
            raise self._mismatch("no job", len(matching), wanted)

    def perform(self, job: Any) -> Any:
        """Make one attempt at a Job, TaskResult or id, due or not.

        Returns its result, or raises what it raised.
        """
        __tracebackhide__ = True
        store, found = get_store(), get_job(getattr(job, "id", job))
        if found.state == "scheduled":
            _make_due(found.queue_name, found.key)
        ran = executor.run_next(store, found.queue_name, found.key)
        if not ran:
            raise AssertionError(f"{found!r} cannot run: it has ended, or is held back.")
        store.run(executor.release_dependants())
        _refresh(job)
        if ran[0].outcome.summary:
            raise _failure(ran[0])
        return found.refresh().result

    def drain(
        self, *queues: str, scheduled: bool = True, raises: bool = True, limit: int = 1000
    ) -> list[Job]:
        """Run jobs, and those that they lead to, until none is left. Returns those that ran.

        With `scheduled`, delays and back-offs are skipped. With `raises`, a job that fails for
        good ends the drain with its exception.
        """
        __tracebackhide__ = True
        job_ids: dict[str, None] = {}
        for number, ran in enumerate(_attempts(queues, scheduled), 1):
            job_ids |= dict.fromkeys(each.job_id for each in ran)
            failed = [each for each in ran if each.outcome.verdict == "failure"]
            if raises and failed:
                raise _failure(failed[0])
            if number > limit:
                raise AssertionError(
                    f"Jobs were still coming after {limit:,} attempts, such as "
                    f"{get_job(ran[0].job_id)!r}. Raise `limit`, or pass scheduled=False."
                )
        return list(map(get_job, job_ids))

    async def aperform(self, job: Any) -> Any:
        return await sync_to_async(self.perform)(job)

    async def adrain(self, *queues: str, **options: Any) -> list[Job]:
        return await sync_to_async(self.drain)(*queues, **options)

    def _matching(self, task: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Job]:
        wanted = _by_name(_name_of(task), args, kwargs) if task else {}
        found = ((job, _by_name(job.task, job.args, job.kwargs)) for job in self.enqueued(task))
        return [
            job
            for job, has in found
            if all(name in has and _as_json(value) == has[name] for name, value in wanted.items())
        ]

    def _mismatch(self, expected: str, count: int, wanted: str) -> AssertionError:
        lines = [f"\n  {_call(job.task, job.args, job.kwargs):.300}" for job in self.enqueued()]
        waiting = "".join(lines[:_SHOWN]) + "\n  …" * (len(lines) > _SHOWN) or " nothing"
        return AssertionError(f"Expected {expected} of {wanted}, found {count}. Waiting:{waiting}")


class JobsMixin:
    """For a TestCase, before it among the bases. Each test gets its own `self.jobs`."""

    jobs: Jobs

    @classmethod
    def setUpClass(cls) -> None:
        # So that `setUpTestData` does not reach the project's real store either.
        cls.enterClassContext(Jobs())  # type: ignore[attr-defined]
        super().setUpClass()  # type: ignore[misc]

    def _callSetUp(self) -> None:
        # Unlike `setUp`, this runs even if the test's class does not call `super()`.
        self.jobs = self.enterContext(Jobs())  # type: ignore[attr-defined]
        super()._callSetUp()  # type: ignore[misc]


def _attempts(queues: tuple[str, ...], scheduled: bool) -> Iterator[list[executor.Ran]]:
    """The queues take turns. Only when nothing is due is the soonest scheduled job run early."""
    store, options = get_store(), WorkerOptions(queues)
    while True:
        store.run(executor.release_dependants())
        known = store.run(registry.queue_names())
        served = [each for each in options.served_queues(known, task_specs()) if each in known]
        any_ran = False
        for queue in served:
            if ran := executor.run_next(store, queue):
                any_ran = True
                yield ran
        if any_ran:
            continue
        later = _rows("scheduled") if scheduled else iter(())
        soonest = next(
            (row for row in later if row.queue_name in served and not row.record.extra.waits), None
        )
        if soonest is None:
            return
        _make_due(soonest.queue_name, soonest.key)


def _rows(*states: State) -> Iterator[StoredJob]:
    store, query, cursor = get_store(), JobQuery(states=states), None
    while True:
        page = store.run(listing.find_jobs(query, store.settings.masker, cursor=cursor))
        yield from page.jobs
        if not (cursor := page.next):
            return


def _make_due(queue: str, key: str) -> None:
    get_store().run(changing.change_jobs(changing.Change("retry", "test"), [(queue, key)]))


def _refresh(job: Any) -> None:
    if hasattr(job, "refresh"):
        job.refresh()


def _failure(ran: executor.Ran) -> BaseException:
    if ran.exception is not None:
        return ran.exception
    error = get_job(ran.job_id).error
    assert error
    return JobFailed(ran.job_id, error)


def _name_of(task: Any) -> str:
    name = task if isinstance(task, str) else getattr(task, "module_path", None) or task.name
    if name not in known_tasks and not name.startswith(names.YERBIE):
        # Or `assert_not_enqueued` would pass for any misspelling.
        raise LookupError(f"No task named {name} is known to Jobsite.")
    return known_tasks[name].name if name in known_tasks else name


def _by_name(task: str, args: Any, kwargs: dict[str, Any]) -> dict[Any, Any]:
    """So that it does not matter whether an argument was given by position."""
    parameters = known_tasks[task].spec.parameters if task in known_tasks else ()
    positional = [each.name for each in parameters if each.kind.startswith("POSITIONAL")]
    return {
        **dict(zip(itertools.chain(positional, itertools.count()), args, strict=False)),
        **kwargs,
    }


def _as_json(value: Any) -> Any:
    """Tuples become lists, and matchers such as `mock.ANY` stay."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    return list(map(_as_json, value)) if isinstance(value, list | tuple) else value


def _call(task: str, args: Any, kwargs: dict[str, Any]) -> str:
    shown = [*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())]
    return f"{task}({', '.join(shown)})"
