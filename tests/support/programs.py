import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
JOBSITE = (sys.executable, "-m", "jobsite")


class Program:
    """A real process, whose output can be waited for."""

    def __init__(self, *command, cwd=ROOT, env=None):
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [str(part) for part in command],
            cwd=cwd,
            env=os.environ if env is None else env,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.pid = self.process.pid

    @property
    def output(self):
        return Path(self._output.name).read_text(errors="replace")

    def expect(self, pattern, timeout=30):
        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not has_ended, f"ended without {pattern!r}:\n{self.output}"
            return match

        return eventually(found, timeout, lambda: f"{pattern!r} in:\n{self.output}")

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=30):
        eventually(lambda: self.process.poll() is not None, timeout, lambda: self.output)
        return self.process.returncode

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def children(self, named=""):
        return children_of(self.pid, named)

    def close(self):
        descendants = descendants_of(self.pid) if self.process.poll() is None else []
        self.process.kill()
        self.process.wait()
        for pid in descendants:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        print(self.output[-6000:])
        self._output.close()


def _process_table():
    rows = (each.info for each in psutil.process_iter(["pid", "ppid", "status", "cmdline"]))
    return [
        (row["pid"], row["ppid"], " ".join(row["cmdline"] or ()))
        for row in rows
        if row["status"] != psutil.STATUS_ZOMBIE
    ]


def children_of(parent, named=""):
    return [pid for pid, ppid, args in _process_table() if ppid == parent and named in args]


def descendants_of(parent):
    table, found = _process_table(), [parent]
    for each in found:
        found += [pid for pid, ppid, _ in table if ppid == each]
    return found[1:]


def is_running(pid):
    return any(pid == each for each, _, _ in _process_table())


def environment(**variables):
    """As a user's shell has it: nothing of the tests' own configuration."""
    ours = ("JOBSITE_", "DJANGO_", "DATABASE_URL", "PYTHONPATH")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return {**kept, **{name: str(value) for name, value in variables.items()}}
