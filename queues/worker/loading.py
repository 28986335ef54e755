"""How a runner or a solo process starts: settings, Django, then the modules that hold tasks."""

import importlib
import os
import signal
import socket
import sys
from collections.abc import Iterable
from pathlib import Path

from queues import conf, reporting
from queues.core import failures
from queues.core.errors import ConfigurationError, StoreError
from queues.core.options import TaskSpec
from queues.core.services import Declaration, queue_of
from queues.declaring import known_services, known_tasks
from queues.store import get_store, services
from queues.worker import capture, database, processes, sources
from queues.worker.messages import NOT_DECLARED, CannotStart, Ready, Start
from queues.worker.options import WorkerOptions

# While this is set, a module that starts a service of its own is only being imported.
is_loading = False


def start_child() -> tuple[Start, socket.socket]:
    """Returns once the tasks are loaded and the parent knows. Exits if they cannot be."""
    parent, descriptor = map(int, sys.argv[1:3])
    processes.die_with_parent(parent)
    # A platform may signal every process at once. Only the supervisor acts on that.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    connection = socket.socket(fileno=descriptor)
    connection.set_inheritable(False)
    start = processes.receive_blocking(connection)
    assert isinstance(start, Start)
    sys.path[:] = start.import_path
    conf.use(start.settings)
    try:
        local = ["tasks"] if start.options.local_tasks and Path("tasks.py").is_file() else []
        load_tasks([*start.settings.imports, *local, *start.options.imports])
        served = _declare_services(start)
    except BaseException as error:
        expected = isinstance(error, ConfigurationError | StoreError)
        problem = str(error) if expected else failures.from_exception(error).traceback.rstrip()
        connection.sendall(processes.frame(CannotStart(problem)))
        sys.exit(1)
    capture.install(start.settings)
    schedules = {task.name: task.schedule for task in known_tasks.values() if task.schedule}
    rules = [each.rule for each in reporting.declared.values()]
    watched = sources.watched(_places_for_tasks(start.options)) if start.options.reload else {}
    ready = Ready(task_specs(), list(schedules.values()), served, rules, watched)
    connection.sendall(processes.frame(ready))
    return start, connection


def load_tasks(modules: Iterable[str]) -> None:
    """Import each Django app's `tasks`, and these modules."""
    global is_loading
    is_loading = True
    try:
        _load(modules)
    finally:
        is_loading = False


def services_served(options: WorkerOptions) -> list[Declaration]:
    wanted = options.queues
    return [each for each in known_services.values() if not wanted or queue_of(each.name) in wanted]


def _declare_services(start: Start) -> list[Declaration]:
    """Before the first claim, since a service may have to skip its backlog."""
    served = services_served(start.options)
    if start.expected and start.expected.types not in [each.types for each in served]:
        raise ConfigurationError(NOT_DECLARED)
    for each in served:
        get_store().run(services.declare(start.settings, each, start.holder.partition("/")[0]))
    return served


def _load(modules: Iterable[str]) -> None:
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    if conf.django_is_configured():
        import django
        from django.utils.module_loading import autodiscover_modules

        database.watch_connections()
        django.setup()
        autodiscover_modules("tasks")
    for module in modules:
        _import(module)
    if conf.django_is_configured() and (tasks := sys.modules.get("django.tasks")):
        for backend in tasks.task_backends.all():
            if hasattr(backend, "adopt_imported"):
                backend.adopt_imported()


def _places_for_tasks(options: WorkerOptions) -> list[Path]:
    """Where a new file would be found by itself."""
    folders = [Path.cwd()] if options.local_tasks else []
    if conf.django_is_configured():
        from django.apps import apps

        folders += (Path(app.path) for app in apps.get_app_configs())
    return [folder / "tasks.py" for folder in folders]


def task_specs() -> list[TaskSpec]:
    return list({task.name: task.spec for task in known_tasks.values()}.values())


def _import(module: str) -> None:
    """Takes `shop/tasks.py` for `shop.tasks`, as a shell completes it."""
    path = Path(module.strip())
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    name = ".".join(path.parts).removesuffix(".py")
    missing = ConfigurationError(
        f"Cannot import {module}: there is no such module in {os.getcwd()} or on Python's path."
    )
    if not name or name.startswith((".", "/")):
        raise missing
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise missing from None
        raise
