"""A store, two workers and a web process, and the faults that can befall them."""

import contextlib
import os
import signal
import time
from dataclasses import dataclass, field

from tests.support.programs import JOBSITE, Program, descendants_of
from tests.support.waiting import free_port

LEASE = 3


@dataclass
class Fault:
    name: str
    start: float
    end: float = 0
    killed: set = field(default_factory=set)
    # The processes that could not reach the store meanwhile; None for all of them.
    cut_off: set | None = field(default_factory=set)


def send(number, pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class Site:
    def __init__(self, server, proxy, chance, env):
        self.server, self.proxy, self.chance, self.env = server, proxy, chance, env
        self.port = free_port()
        self.faults = []
        self.workers = [self._start_worker(), self._start_worker()]
        self.web = self._start_web()

    def _start_worker(self):
        worker = Program(*JOBSITE, "worker", "--import", "tests.faults.chaos.tasks", env=self.env)
        worker.expect("is ready", timeout=60)
        return worker

    def _start_web(self):
        web = Program(*JOBSITE, "serve", "--port", self.port, env=self.env)
        web.expect("Serving", timeout=60)
        return web

    def close(self):
        for program in (*self.workers, self.web):
            program.close()

    @property
    def kinds(self):
        return [
            *(self.kill_runner, self.kill_supervisor, self.stop_worker, self.stop_supervisor),
            *(self.kill_store, self.stop_store, self.cut_links, self.silence_links),
            *(self.kill_web, self.stop_web),
        ]

    def inflict(self, kind):
        fault = Fault(kind.__name__.replace("_", " "), time.time())
        self.faults.append(fault)
        kind(fault)
        fault.end = time.time()

    def _a_while(self):
        """Sometimes longer than the lease."""
        time.sleep(self.chance.choice([0.3, 0.3, LEASE + 1]))

    def _freeze(self, pids):
        send(signal.SIGSTOP, pids)
        try:
            self._a_while()
        finally:
            send(signal.SIGCONT, pids)

    def kill_runner(self, fault):
        worker = self.chance.choice(self.workers)
        fault.killed = set(descendants_of(worker.pid))
        send(signal.SIGKILL, fault.killed)

    def kill_supervisor(self, fault):
        worker = self.workers.pop(self.chance.randrange(2))
        fault.killed = set(descendants_of(worker.pid))
        worker.signal(signal.SIGKILL)
        worker.wait()
        worker.close()
        self.workers.append(self._start_worker())

    def stop_worker(self, fault):
        worker = self.chance.choice(self.workers)
        fault.cut_off = set(descendants_of(worker.pid))
        self._freeze([worker.pid, *fault.cut_off])

    def stop_supervisor(self, fault):
        worker = self.chance.choice(self.workers)
        fault.cut_off = set(descendants_of(worker.pid))
        self._freeze([worker.pid])

    def kill_store(self, fault):
        fault.cut_off = None
        self.server.kill()
        self.server.start()

    def stop_store(self, fault):
        fault.cut_off = None
        self._freeze([self.server.program.pid])

    def cut_links(self, fault):
        self.proxy.cut_all()

    def silence_links(self, fault):
        fault.cut_off = None
        self.proxy.silent = True
        self._a_while()
        self.proxy.silent = False
        self.proxy.cut_all()

    def kill_web(self, fault):
        self.web.close()
        self.web = self._start_web()

    def stop_web(self, fault):
        self._freeze([self.web.pid])

    def place(self, instant):
        fault = max(self.faults, key=lambda each: (each.start <= instant) * each.start)
        length, after = fault.end - fault.start, instant - fault.end
        return f"claimed {after:.3f} s after the end of {fault.name} of {length:.1f} s"

    def explains(self, pid, claimed_at, claimed_again_at):
        """Whether a fault struck that very process while it held the job."""
        for fault in self.faults:
            if fault.start > claimed_again_at or fault.end < claimed_at:
                continue
            # A lease is renewed after 15% of it, and its jobs are stopped after 70%.
            is_long = fault.end - fault.start > LEASE / 3
            if pid in fault.killed or (is_long and (fault.cut_off is None or pid in fault.cut_off)):
                return True
        return False
