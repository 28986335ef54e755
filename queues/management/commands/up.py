import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import uvloop
from django.core.management.base import CommandParser
from django.urls import NoReverseMatch, reverse

from queues import conf
from queues.management import local
from queues.management.base import JobsiteCommand
from queues.worker import narration


class Command(JobsiteCommand):
    """For a project that has a web server of its own. The ready-made one overrides this."""

    help = "For development: run the embedded store, unless REDIS_URL is set, and a worker."

    def add_arguments(self, parser: CommandParser) -> None:
        local.add_worker_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        settings = conf.settings()
        with contextlib.nullcontext() if settings.redis_url else local.occupy(Path(settings.home)):
            with_worker = not options["no_worker"]
            uvloop.run(local.run(options["imports"], with_worker=with_worker, beside=_announced()))
        narration.say("Jobsite has stopped.")


@contextlib.asynccontextmanager
async def _announced() -> AsyncIterator[None]:
    text = "Jobsite is up."
    with contextlib.suppress(NoReverseMatch):
        path = reverse("queues:overview")
        text += f" The console is at {path} on your web server, such as runserver."
    narration.say(text)
    yield
