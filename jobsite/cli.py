"""The `jobsite` command, which is Django's `manage.py` for the ready-made project."""

import os
import sys
from importlib.metadata import version

from jobsite.demo import sandbox

_USAGE = """\
usage: jobsite COMMAND [options]

  up        run everything on this machine: store, console and a worker
  serve     run only the web server, for production
  worker    run jobs
  apitoken  create, list and revoke API tokens
  jobs      find, add, change, export and import jobs

`jobsite COMMAND --help` describes a command, and `jobsite help` lists Django's too."""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"]):
        return print(_USAGE)
    if arguments == ["--version"]:
        return print(version("jobsite"))
    if arguments[0] == "up" and "--demo" in arguments:
        # Before Django reads its settings, which name the user's own data.
        with sandbox.enter():
            return _execute(arguments)
    return _execute(arguments)


def _execute(arguments: list[str]) -> None:
    # For another project's settings, when DJANGO_SETTINGS_MODULE names them.
    if os.environ.setdefault("DJANGO_SETTINGS_MODULE", "jobsite.settings") != "jobsite.settings":
        sys.path.insert(0, os.getcwd())
    from django.core.management import execute_from_command_line

    from queues.core.errors import ConfigurationError

    try:
        execute_from_command_line(["jobsite", *arguments])
    except ConfigurationError as error:
        sys.exit(str(error))
