"""A second Jobsite, as the remote OADA server."""

import signal

from queues.core.services import Server
from tests.support.programs import JOBSITE, ROOT, Program, environment
from tests.support.up import LINK
from tests.support.waiting import free_port


class RemoteJobsite:
    def __init__(self, folder):
        self._options = {"cwd": folder, "env": environment(PYTHONPATH=ROOT)}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()
        self.server = Server(self.url, self.new_token("remote"))

    def start(self):
        ports = ("--port", self.port, "--yerbie-port", 0)
        self.program = Program(*JOBSITE, "up", "--no-worker", *ports, **self._options)
        self.program.expect(LINK, timeout=90)

    def new_token(self, name, *arguments):
        program = Program(*JOBSITE, "apitoken", "create", name, *arguments, **self._options)
        token = program.expect(r"jobsite_[0-9a-f]{48}")[0]
        program.wait()
        program.close()
        return token

    def kill(self):
        """Its store too."""
        self.program.close()

    def close(self):
        if self.program.process.poll() is None:
            self.program.signal(signal.SIGTERM)
            self.program.wait()
            self.program.close()
