"""Child processes that die with their parent, and the link between the two."""

import asyncio
import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Self

import msgspec

from queues.worker.messages import CannotStart, Message, Ready, Start

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_encode = msgspec.msgpack.Encoder().encode
_decode: Callable[[bytes], Message] = msgspec.msgpack.Decoder(Message).decode


class StartFailed(Exception):
    """A child could not load the tasks. The message says why."""


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def over(cls, connection: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=connection))

    def send(self, message: Message) -> None:
        if not self._writer.is_closing():
            self._writer.write(frame(message))

    async def receive(self) -> Message | None:
        """None once the other process is gone."""
        try:
            size = int.from_bytes(await self._reader.readexactly(4))
            return _decode(await self._reader.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            return None

    def close(self) -> None:
        self._writer.close()


def frame(message: Message) -> bytes:
    body = _encode(message)
    return len(body).to_bytes(4) + body


def receive_blocking(connection: socket.socket) -> Message:
    """For a child that has no event loop yet."""
    size = int.from_bytes(connection.recv(4, socket.MSG_WAITALL))
    if not size:
        sys.exit(1)
    return _decode(connection.recv(size, socket.MSG_WAITALL))


class Child:
    """A fresh interpreter, never a fork, in a process group of its own."""

    def __init__(self, process: asyncio.subprocess.Process, link: Link) -> None:
        self.pid = process.pid
        self.link = link
        self._process = process
        self._exit = asyncio.create_task(self._clean_up_after_exit())

    @classmethod
    async def spawn(cls, module: str, start: Start, *descriptors: int) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            passed = (theirs.fileno(), *descriptors)
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-u", "-m", module, str(os.getpid()), *map(str, passed)),
                stdin=subprocess.DEVNULL,
                pass_fds=passed,
                start_new_session=True,
            )
        child = cls(process, await Link.over(ours))
        child.link.send(start)
        return child

    async def ready(self) -> Ready:
        answer = await self.link.receive()
        if isinstance(answer, Ready):
            return answer
        ending = describe_exit(await self.wait())
        if isinstance(answer, CannotStart):
            raise StartFailed(answer.problem)
        raise StartFailed(f"The process {ending} while it loaded the tasks.")

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def kill(self) -> None:
        if self.is_alive:
            self._kill_group()

    async def wait(self) -> int:
        return await asyncio.shield(self._exit)

    async def _clean_up_after_exit(self) -> int:
        code = await self._process.wait()
        # What its jobs started must not outlive them, nor hold the link open.
        self._kill_group()
        return code

    def _kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)


def describe_exit(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was ended by signal {-code}"


def die_with_parent(parent: int, how: signal.Signals = signal.SIGKILL) -> None:
    """Linux does this even while a job holds the GIL. Elsewhere a child watches its link."""
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, int(how))
    if os.getppid() != parent:
        os._exit(1)


def die_with_group() -> None:
    os.killpg(0, signal.SIGKILL)
