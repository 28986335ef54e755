import asyncio
import contextlib
import re
import ssl
import threading

from tests.support.waiting import free_port


class WebProxy:
    """A reverse proxy on loopback, in front of `target_port`, which can be set later.

    It cuts `strip` off each path, ends TLS if it has a certificate and its key, and closes a link
    that has been quiet for `idle_limit` seconds. `upgrades` counts the websockets it was asked for.
    """

    def __init__(self, *, strip="", tls=None, passes_upgrade=True, idle_limit=None):
        self.strip, self.passes_upgrade, self.idle_limit = strip, passes_upgrade, idle_limit
        self.target_port, self.upgrades = free_port(), 0
        self._scheme, self._tls = "https" if tls else "http", None
        if tls:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._tls.load_cert_chain(*tls)
        self._listening = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run()], daemon=True)
        self._thread.start()
        assert self._listening.wait(10)

    def close(self):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(10)

    async def _run(self):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls)
        self.url = f"{self._scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self._listening.set()
        await self._closing.wait()
        server.close()

    async def _serve(self, from_client, to_client):
        ended = contextlib.suppress(OSError, EOFError, asyncio.CancelledError)
        with ended, contextlib.closing(to_client):
            head = self._rewritten((await from_client.readuntil(b"\r\n\r\n")).decode())
            try:
                from_server, to_server = await asyncio.open_connection(
                    "127.0.0.1", self.target_port
                )
            except OSError:
                to_client.write(b"HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\n\r\n")
                return
            to_server.write(head.encode())
            await asyncio.gather(
                self._relay(from_client, to_server), self._relay(from_server, to_client)
            )

    def _rewritten(self, head):
        method, rest = head.split(" ", 1)
        head = f"{method} {rest.removeprefix(self.strip).rstrip()}\r\n"
        is_upgrade = "\r\nupgrade:" in head.lower()
        self.upgrades += is_upgrade
        if not (is_upgrade and self.passes_upgrade):
            # One request to a link, so that no later head passes unread.
            head = re.sub(r"(?im)^(connection|upgrade):.*\n", "", head) + "Connection: close\r\n"
        return f"{head}X-Forwarded-Proto: {self._scheme}\r\n\r\n"

    async def _relay(self, reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while piece := await asyncio.wait_for(reader.read(1 << 16), self.idle_limit):
                writer.write(piece)
                await writer.drain()
