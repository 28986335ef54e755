import contextlib
import os
import socket
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import uvloop
from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandError, CommandParser

from jobsite import home, welcome, yerbie
from jobsite.demo import sandbox
from jobsite.web import WebServer, listen, url_of
from queues import conf
from queues.actions.background import keep_duties
from queues.management import local
from queues.management.base import JobsiteCommand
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
        local.add_worker_options(parser)
        parser.add_argument(
            "--demo", action="store_true", help="show a busy shop, on data that is thrown away"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        demo = options["demo"]
        if demo and not sandbox.is_entered():
            raise CommandError("Start the demo as `jobsite up --demo`, spelled out.")
        if demo and options["imports"]:
            raise CommandError("The demo runs only its own tasks, so it takes no --import.")
        folder = Path(conf.settings().home)
        with (
            local.occupy(folder),
            listen(_HOST, options["port"], "--port") as listener,
            _listen_for_yerbie(options["yerbie_port"], demo) or contextlib.nullcontext() as second,
        ):
            for path, content in home.first_files(folder).items():
                local.create_privately(path, content)
            # On the first run, there was none yet when the settings were read.
            settings.SECRET_KEY = home.secret_key(folder)
            call_command("migrate", verbosity=0, interactive=False)
            address = url_of(listener)
            link = address + welcome.new_link_path()
            if not conf.settings().public_url:
                # For the links in notifications, here and in the worker.
                os.environ["JOBSITE_PUBLIC_URL"] = address
                conf.use(None)
            imports = sandbox.TASKS if demo else options["imports"]
            has_tasks = imports or conf.settings().imports or Path("tasks.py").is_file()
            if not has_tasks and Path("manage.py").is_file():
                narration.warn(
                    "This is Jobsite's ready-made project, which does not load your apps. "
                    "For the Django project in this folder, run `python manage.py up`."
                )
            web = _serving(listener, second, link, demo)
            with_worker = not options["no_worker"]
            uvloop.run(
                local.run(imports, with_worker=with_worker, beside=web, local_tasks=not demo)
            )
        fate = "The demo's data is thrown away" if demo else f"Its data is in {folder}"
        narration.say(f"Jobsite has stopped. {fate}.")


def _listen_for_yerbie(port: int | None, demo: bool) -> socket.socket | None:
    if port is not None:
        return listen(_HOST, port, yerbie.OPTION)
    # The demo must not take real clients' jobs, and throw them away.
    return None if demo else yerbie.listen_if_free(_HOST, yerbie.USUAL_PORT)


@contextlib.asynccontextmanager
async def _serving(
    listener: socket.socket, yerbie_listener: socket.socket | None, link: str, demo: bool
) -> AsyncIterator[None]:
    from jobsite.asgi import application

    async with contextlib.AsyncExitStack() as started:
        if demo:
            from jobsite.demo.traffic import open_shop

            await started.enter_async_context(open_shop())
        keep_duties()
        await started.enter_async_context(WebServer(application).serving(listener))
        await started.enter_async_context(yerbie.serving(yerbie_listener))
        print(f"\nJobsite is up. This link signs you in, once:\n\n    {link}\n", flush=True)
        yield
