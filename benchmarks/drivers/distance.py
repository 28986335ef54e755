"""Relays a port on loopback with a delay: python -m benchmarks.drivers.distance PORT TARGET"""

import asyncio
import sys

import uvloop

# Only replies are held back, so this is the whole round trip.
_DELAY = 0.001


async def _relay(source: asyncio.StreamReader, target: asyncio.StreamWriter, delay: float) -> None:
    loop = asyncio.get_running_loop()
    while piece := await source.read(1 << 20):
        if delay:
            loop.call_later(delay, target.write, piece)
        else:
            target.write(piece)
    loop.call_later(2 * delay, target.close)


async def _serve(port: int, target_port: int) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection("127.0.0.1", target_port, limit=1 << 22)
        await asyncio.gather(_relay(reader, requests, 0), _relay(replies, writer, _DELAY))

    server = await asyncio.start_server(connect, "127.0.0.1", port, limit=1 << 22)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(*map(int, sys.argv[1:])))
