import asyncio
import contextlib
import os
import signal
import socket
import sys
from pathlib import Path
from typing import Any

import uvloop
from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandError, CommandParser

from jobsite import home, welcome, yerbie
from jobsite.demo import sandbox
from jobsite.services import Service, start_embedded_store
from jobsite.web import WebServer, listen
from queues import conf
from queues.actions.background import keep_duties
from queues.management.base import JobsiteCommand, add_import_option
from queues.store import embedded, get_store, health
from queues.worker import narration

_HOST = "127.0.0.1"


class Command(JobsiteCommand):
    help = "Run everything on this machine, on loopback: store, migrations, console and a worker."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument(
            yerbie.OPTION,
            type=int,
            help=f"default: {yerbie.USUAL_PORT} if that is free, and none in the demo",
        )
        add_import_option(parser)
        parser.add_argument("--no-worker", action="store_true", help="run no jobs")
        parser.add_argument(
            "--demo", action="store_true", help="show a busy shop, on data that is thrown away"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        demo = options["demo"]
        if demo and not sandbox.is_entered():
            raise CommandError("Start the demo as `jobsite up --demo`, spelled out.")
        if demo and options["imports"]:
            raise CommandError("The demo runs only its own tasks, so it takes no --import.")
        store = get_store()
        folder = Path(store.settings.home)
        with (
            home.occupy(folder),
            listen(_HOST, options["port"], "--port") as listener,
            _listen_for_yerbie(options["yerbie_port"], demo) or contextlib.nullcontext() as second,
        ):
            # On the first run, there was none yet when the settings were read.
            settings.SECRET_KEY = home.secret_key(folder)
            store_command = None if store.settings.redis_url else embedded.server_command(folder)
            call_command("migrate", verbosity=0, interactive=False)
            address = f"http://{_HOST}:{listener.getsockname()[1]}"
            link = address + welcome.new_link_path()
            if not store.settings.public_url:
                # For the links in notifications, here and in the worker.
                os.environ["JOBSITE_PUBLIC_URL"] = address
                conf.use(None)
            imports = sandbox.TASKS if demo else _with_local_tasks(options["imports"])
            worker_command = None if options["no_worker"] else _worker_command(imports)
            uvloop.run(_run(listener, second, link, store_command, worker_command, demo))
        fate = "The demo's data is thrown away" if demo else f"Its data is in {folder}"
        narration.say(f"Jobsite has stopped. {fate}.")


def _listen_for_yerbie(port: int | None, demo: bool) -> socket.socket | None:
    if port is not None:
        return listen(_HOST, port, yerbie.OPTION)
    # The demo must not take real clients' jobs, and throw them away.
    return None if demo else yerbie.listen_if_free(_HOST, yerbie.USUAL_PORT)


def _with_local_tasks(imports: list[str]) -> list[str]:
    return ["tasks", *imports] if Path("tasks.py").is_file() else imports


def _worker_command(imports: list[str]) -> list[str]:
    return [
        sys.executable,
        "-m",
        "jobsite",
        "worker",
        "--reload",
        *(f"--import={each}" for each in imports),
    ]


async def _run(
    listener: socket.socket,
    yerbie_listener: socket.socket | None,
    link: str,
    store_command: list[str] | None,
    worker_command: list[str] | None,
    demo: bool,
) -> None:
    from jobsite.asgi import application

    store, stopping = get_store(), asyncio.Event()
    worker = Service("worker", worker_command or (), signal.SIGKILL)

    def on_signal() -> None:
        # Each time, since a second signal tells the worker not to wait for its jobs.
        worker.ask_to_stop()
        stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, on_signal)

    # What starts first stops last: the worker needs the store to put its jobs back.
    async with contextlib.AsyncExitStack() as started:
        if store_command:
            server = await start_embedded_store(store, store_command)
            started.push_async_callback(_stop, server, asyncio.create_task(server.keep()))
        condition = await store.arun(health.read_health())
        condition.check()
        if demo:
            from jobsite.demo.traffic import open_shop

            await started.enter_async_context(open_shop())

        keep_duties()
        web = WebServer(application)
        started.push_async_callback(_stop_web, web, asyncio.create_task(web.serve([listener])))
        await started.enter_async_context(yerbie.serving(yerbie_listener))
        if not worker_command:
            narration.say(f"Store: {condition.describe(store.address.name)}")
        print(f"\nJobsite is up. This link signs you in, once:\n\n    {link}\n", flush=True)

        if worker_command and not stopping.is_set():
            await worker.start()
            started.push_async_callback(worker.stop)
            # 0 is an operator's order to stop, and 1 an error that it has printed.
            if await worker.keep(unless_exit_is=(0, 1)) == 1:
                raise CommandError("The worker could not start, so Jobsite has stopped.")
        await stopping.wait()


async def _stop(service: Service, keeper: asyncio.Task[int]) -> None:
    await service.stop()
    await keeper


async def _stop_web(web: WebServer, serving: asyncio.Task[None]) -> None:
    web.should_exit = True
    await serving
