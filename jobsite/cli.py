"""The `jobsite` command, which is Django's `manage.py` for the ready-made project.

Each branch imports what it needs, since importing is most of what a short command does.
"""

import atexit
import gc
import importlib
import os
import sys

_SETTINGS = "jobsite.settings"
_USAGE = """\
usage: jobsite COMMAND [options]

  up        run everything on this machine: store, console and a worker
  serve     run only the web server, for production
  worker    run jobs
  apitoken  create, list and revoke API tokens
  jobs      find, add, change, export and import jobs; manage queues and workers

`jobsite COMMAND --help` describes a command, and `jobsite help` lists Django's too."""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"]):
        return print(_USAGE)
    if arguments == ["--version"]:
        from importlib.metadata import version

        return print(version("jobsite"))
    if arguments[0] == "up" and "--demo" in arguments:
        from jobsite.demo import sandbox

        # Before Django reads its settings, which name the user's own data.
        with sandbox.enter():
            return _execute(arguments)
    return _execute(arguments)


def _execute(arguments: list[str]) -> None:
    is_ready_made = os.environ.setdefault("DJANGO_SETTINGS_MODULE", _SETTINGS) == _SETTINGS
    if not is_ready_made:
        sys.path.insert(0, os.getcwd())
    if arguments[0] in ("jobs", "apitoken"):
        # Neither importing nor exiting leaves garbage that is worth a search.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    from django.core.management import execute_from_command_line

    from queues.core.errors import ConfigurationError

    may_skip_setup = is_ready_made and "--settings" not in " ".join(arguments)
    try:
        if may_skip_setup and arguments[0] == "jobs":
            from queues.management.commands.jobs import Command

            # Here, so that a wrong setting is reported once.
            importlib.import_module(_SETTINGS)
            # It sets Django up by itself, for the verbs that need that.
            Command().run_from_argv(["jobsite", *arguments])
        elif may_skip_setup and arguments[0] == "worker":
            from queues.management.commands import worker

            # Only its runners need this project's apps.
            worker.Command().run_from_argv(["jobsite", *arguments])
        else:
            execute_from_command_line(["jobsite", *arguments])
    except ConfigurationError as error:
        sys.exit(str(error))
