import argparse
from typing import Any

from django.core.management.base import CommandParser

from queues.management.base import JobsiteCommand, add_import_option
from queues.worker.options import WorkerOptions
from queues.worker.supervisor import run_worker


class Command(JobsiteCommand):
    help = "Run jobs. Ctrl-C or SIGTERM lets running jobs end, then stops."
    # The checks would load every URL and view, of which a worker needs none.
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        defaults = WorkerOptions()
        parser.add_argument("queues", nargs="*", metavar="QUEUE", help="default: every queue")
        add_import_option(parser)
        for name, meaning in (
            ("processes", "runner processes"),
            ("threads", "`def` jobs at once, per process"),
            ("concurrency", "`async def` jobs at once, per process"),
        ):
            parser.add_argument(
                f"--{name}",
                type=int,
                default=getattr(defaults, name),
                metavar="N",
                help=f"{meaning} (default: %(default)s)",
            )
        parser.add_argument(
            "--max-memory",
            type=int,
            metavar="MIB",
            help="replace a runner that has grown past this, once its running jobs have ended",
        )
        parser.add_argument("--reload", action="store_true", help="load code anew when it changes")
        # For `jobsite up`.
        parser.add_argument("--local-tasks", action="store_true", help=argparse.SUPPRESS)
        parser.add_argument("--burst", action="store_true", help="exit when nothing is left to run")

    def handle(self, *args: Any, **options: Any) -> None:
        run_worker(
            WorkerOptions(
                queues=tuple(options["queues"]),
                imports=tuple(options["imports"]),
                processes=options["processes"],
                threads=options["threads"],
                concurrency=options["concurrency"],
                reload=options["reload"],
                local_tasks=options["local_tasks"],
                burst=options["burst"],
                max_memory=options["max_memory"],
            )
        )
