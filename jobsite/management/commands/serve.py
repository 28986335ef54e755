import asyncio
import contextlib
import os
import signal
import socket
from typing import Any

import uvloop
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import CommandError, CommandParser
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from jobsite import deployment, yerbie
from jobsite.web import WebServer, listen, url_of
from queues.actions.background import keep_duties
from queues.management.base import JobsiteCommand
from queues.store import get_store, health
from queues.worker import narration


class Command(JobsiteCommand):
    help = "Run only the web server, for production: the console, the REST API and the metrics."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument(
            "--port",
            type=int,
            default=os.environ.get("PORT") or 8000,
            help="default: $PORT or 8000",
        )
        parser.add_argument(
            "--proxy",
            action="append",
            metavar="ADDRESS",
            help="an address or network whose X-Forwarded-For counts; repeatable "
            "(default: loopback)",
        )
        parser.add_argument(
            "--stripped",
            action="store_true",
            help="the proxy cuts the path of JOBSITE_PUBLIC_URL off each request",
        )
        parser.add_argument(yerbie.OPTION, type=int, help="also speak Yerbie's protocol, there")
        parser.add_argument("--yerbie-host", help="default: as --host")

    def handle(self, *args: Any, **options: Any) -> None:
        _check_secret_key()
        self.check()
        store = get_store()
        condition = store.run(health.read_health())
        condition.check()
        _check_database()
        with (
            listen(options["host"], options["port"], "--port") as listener,
            _listen_for_yerbie(options) or contextlib.nullcontext() as yerbie_listener,
        ):
            narration.say(f"Store: {condition.describe(store.address.name)}")
            uvloop.run(_run(listener, yerbie_listener, options))
        narration.say("Jobsite has stopped.")


def _listen_for_yerbie(options: dict[str, Any]) -> socket.socket | None:
    if options["yerbie_port"] is None:
        return None
    return listen(options["yerbie_host"] or options["host"], options["yerbie_port"], yerbie.OPTION)


def _check_secret_key() -> None:
    try:
        settings.SECRET_KEY  # noqa: B018
    except ImproperlyConfigured:
        raise CommandError(
            "Set JOBSITE_SECRET_KEY to 50 or more random characters, the same for every server."
        ) from None


def _check_database() -> None:
    try:
        executor = MigrationExecutor(connection)
        is_behind = executor.migration_plan(executor.loader.graph.leaf_nodes())
    except DatabaseError as error:
        raise CommandError(f"Cannot use the database: {error}. Check DATABASE_URL.") from None
    finally:
        connection.close()
    if is_behind:
        raise CommandError("The database is not up to date. Run `jobsite migrate` first.")


async def _run(
    listener: socket.socket, yerbie_listener: socket.socket | None, options: dict[str, Any]
) -> None:
    from jobsite.asgi import application

    public = deployment.public_url()
    web = WebServer(
        deployment.mounted_at(
            public.path if public else "", application, is_stripped=options["stripped"]
        ),
        proxy_headers=True,
        forwarded_allow_ips=options["proxy"] or ["127.0.0.1", "::1"],
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, web.handle_exit, number, None)
    keep_duties()
    local = url_of(listener)
    if public:
        narration.say(f"Serving {public.origin}{public.path}/ at {local}")
    else:
        narration.say(f"Serving at {local}")
        narration.warn("Until JOBSITE_PUBLIC_URL is set, the console answers only as localhost.")
    async with yerbie.serving(yerbie_listener):
        await web.serve([listener])
