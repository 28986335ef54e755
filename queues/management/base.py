"""What Jobsite's management commands share."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from queues.core.errors import JobsiteError


class JobsiteCommand(BaseCommand):
    """Prints Jobsite's errors as one message, without a traceback."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except JobsiteError as error:
            raise CommandError(str(error)) from error


def add_import_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--import",
        action="append",
        default=[],
        dest="imports",
        metavar="MODULE",
        help="a module that defines tasks, looked for in the current directory too; repeatable",
    )


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="answer in JSON, for scripts")
