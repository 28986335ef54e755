import importlib
import os
import signal
import sys
from argparse import Namespace
from typing import Any

import django
from django.apps import apps
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from queues.core.errors import InvalidInput, JobsiteError, StoreUnavailable
from queues.management import terminal
from queues.management.jobs.verbs import add_verbs
from queues.store import get_store, registry

_WITHOUT_MODELS = ("listing", "showing", "overview")


class _VerbParser(CommandParser):
    """Takes options anywhere among a verb's other arguments."""

    _is_parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Up to Python 3.12, intermixed parsing calls this method in its turn.
        if self._is_parsing:
            return super().parse_known_args(args, namespace)
        self._is_parsing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._is_parsing = False


class Command(BaseCommand):
    help = "Find, add, change, export and import jobs, and manage queues and workers."
    # The checks would load every URL and view, of which this needs none.
    requires_system_checks = ()
    suppressed_base_arguments = {"--version", "--verbosity", "--no-color", "--force-color"}

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(
            title="verbs", metavar="VERB", required=True, parser_class=_VerbParser
        )

        add_verbs(verbs.add_parser)

    def handle(self, *args: Any, **options: Any) -> None:
        screen = terminal.Terminal.of_command(options)
        try:
            # First, since a missing store says best what is wrong when everything is missing.
            get_store().run(registry.now())
            _load(options["run"])(Namespace(**options), screen)
        except BrokenPipeError:
            # As in `jobs export | head`. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), screen.out.fileno())
            sys.exit(128 + signal.SIGPIPE)
        except KeyboardInterrupt:
            sys.exit(terminal.INTERRUPTED)
        except (JobsiteError, DatabaseError, OSError) as error:
            problem, code = _explain(error)
            raise CommandError(terminal.harmless(problem), returncode=code) from error


def _load(run: str) -> Any:
    module, function = run.split(".")
    # The ready-made project comes here without Django's apps, which take a third of the time.
    if not apps.ready and module not in _WITHOUT_MODELS:
        django.setup()
    return getattr(importlib.import_module(f"queues.management.jobs.{module}"), function)


def _explain(error: Exception) -> tuple[str, int]:
    if isinstance(error, DatabaseError):
        return (
            f"This is recorded in the audit trail, and its database cannot be used: {error}. "
            "Run `jobsite up` or `migrate` first, or set JOBSITE_HOME or DATABASE_URL to the "
            "database that the console uses."
        ), terminal.UNREACHABLE
    if isinstance(error, StoreUnavailable):
        return str(error), terminal.UNREACHABLE
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}.", terminal.BAD_INPUT
    return str(error), terminal.BAD_INPUT if isinstance(error, InvalidInput) else terminal.NOT_DONE
