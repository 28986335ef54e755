"""The programs that `up` keeps running."""

import asyncio
import contextlib
import functools
import os
import signal
import subprocess
import time
from collections.abc import Sequence

from queues.worker import narration
from queues.worker.processes import describe_exit, die_with_parent


class Program:
    """A program that is started again when it dies, and that dies with this process."""

    def __init__(self, name: str, command: Sequence[str], if_orphaned: signal.Signals) -> None:
        self._name, self._command = name, command
        self._prepare = functools.partial(die_with_parent, os.getpid(), if_orphaned)
        self._process: asyncio.subprocess.Process | None = None
        self._stopping = False

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def start(self) -> None:
        # In its own session, so that Ctrl-C reaches only `up`, which stops things in order.
        self._process = await asyncio.create_subprocess_exec(
            *self._command,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=self._prepare,
        )

    async def keep(self, *, unless_exit_is: Sequence[int] = ()) -> int:
        """Returns the exit code, once it was asked to stop or has exited in one of these ways."""
        while True:
            assert self._process
            started_at = time.monotonic()
            code = await self._process.wait()
            if self._stopping or code in unless_exit_is:
                return code
            narration.warn(f"The {self._name} {describe_exit(code)}. Starting it again.")
            await asyncio.sleep(max(0, started_at + 1 - time.monotonic()))
            if not self._stopping:
                await self.start()

    def ask_to_stop(self) -> None:
        self._stopping = True
        if self._process and self.is_running:
            with contextlib.suppress(ProcessLookupError):
                self._process.terminate()

    async def stop(self) -> None:
        if not self._stopping:
            self.ask_to_stop()
        if self._process:
            await self._process.wait()
