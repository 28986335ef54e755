"""Following a list in a tree as it changes."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any, NoReturn

from queues.core import strict_json
from queues.oada.client import Client, location_of, revision_of
from queues.oada.server.messages import parse_path
from queues.oada.tree import entries_of

_LOOK_EVERY = 1.0
_CHECK_EVERY = 10.0


class FollowedList:
    def __init__(
        self,
        client: Client,
        path: str,
        on_whole: Callable[[dict[str, Any]], None],
        on_change: Callable[[dict[str, Any], str | None], None],
    ) -> None:
        """`on_change` gets the entries that were written and, if that removed them, who wrote."""
        self._client, self._path = client, path
        self._on_whole, self._on_change = on_whole, on_change
        self._location, self._rev = "", 0

    async def read(self) -> None:
        reply = await self._client.find("get", self._path)
        self._location, self._rev = (location_of(reply), revision_of(reply)) if reply else ("", 0)
        self._on_whole(entries_of(reply and reply.data))

    async def follow(self) -> NoReturn:
        """From where `read` left off."""
        while True:
            if self._location:
                await self._watch_until_replaced()
            else:
                await asyncio.sleep(_LOOK_EVERY)
            await self.read()

    async def _watch_until_replaced(self) -> None:
        tasks = [asyncio.create_task(self._watch()), asyncio.create_task(self._check())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _watch(self) -> None:
        # A list that is only a part of a resource is watched as the whole of that.
        within = [strict_json.decode(key) for key in parse_path(f"/{self._location}").keys]
        async with contextlib.aclosing(self._client.watch(self._path, self._rev)) as changes:
            async for change in changes:
                for entry in (each for each in change if not each.get("path")):
                    body, is_delete = entry.get("body"), entry.get("type") == "delete"
                    meta = _member(body, "_meta")
                    if _member(meta, "complete") is True:
                        return
                    for key in within:
                        body = body.get(key, {}) if isinstance(body, dict) else None
                    if not isinstance(body, dict) or (within and "_id" in body):
                        return
                    author = strict_json.as_text(_member(meta, "modifiedBy") or "")
                    self._on_change(entries_of(body), author if is_delete else None)

    async def _check(self) -> None:
        """A watch stays with its resource, even when the path has come to lead elsewhere."""
        while True:
            await asyncio.sleep(_CHECK_EVERY)
            reply = await self._client.find("head", self._path)
            if not reply or location_of(reply) != self._location:
                return


def _member(value: object, key: str) -> object:
    return value.get(key) if isinstance(value, dict) else None
