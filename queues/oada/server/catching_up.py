"""For a watch from before the kept history: changes that lead straight to the present state."""

import asyncio
from collections.abc import Iterator
from typing import Any, NamedTuple

from queues.core import strict_json
from queues.oada.server.hiding import Viewer
from queues.oada.server.messages import Refused
from queues.oada.server.resources import Resources, change_text, checked
from queues.store.resources import questions
from queues.store.resources.questions import Found, quoted
from queues.store.resources.scripts import MOST_PROPAGATED

_LINK = "resources/"


class _State(NamedTuple):
    found: Found
    position: str
    text: str


async def catch_up(
    resources: Resources, viewer: Viewer, key: str, born: int, after: int
) -> tuple[int, list[str]]:
    """The revision reached, and the change arrays: what was removed, then all that is there."""
    own = await _read(resources, viewer, key, "")
    if own is None or own.found.born != born:
        return after, []
    rev, entries = own.found.rev, list[str]()
    for state in [own, *await _linked(resources, viewer, own)]:
        found = state.found
        entries += (found.place, found.key, "merge", state.position, _as_change(state))
    changes = [change_text(entries, viewer)]
    if after < rev and (removed := await _removed(resources, viewer, own.found, after)):
        removed["_rev"] = rev - 1
        removed["_meta"] = {**(removed.get("_meta") or {}), "_rev": rev - 1}
        body = strict_json.encode(removed).decode()
        changes.insert(0, change_text([own.found.place, key, "delete", "", body], viewer))
    return rev, changes


async def _read(resources: Resources, viewer: Viewer, key: str, position: str) -> _State | None:
    (answer,) = await resources.ask([questions.read("get", viewer.rights, key, [], None)])
    try:
        found = Found(*checked(answer, viewer))
    except Refused as refusal:
        if refusal.status == 404 or (refusal.status == 403 and position):
            return None
        raise
    return _State(found, position, await resources.without_gaps(found.text, viewer))


def _as_change(state: _State) -> str:
    # With its _id, `_meta` would be taken for an item of the list.
    meta_id = f'"_meta":{{"_id":"{_LINK}{state.found.key}/_meta"'
    return state.text.replace(meta_id, '"_meta":{"complete":true', 1)


async def _linked(resources: Resources, viewer: Viewer, own: _State) -> list[_State]:
    """The resources behind versioned links, level by level, while whole levels fit."""
    states, level, seen = list[_State](), [own], {own.found.key}
    while level:
        links = [
            (key, position)
            for state in level
            for key, position in _versioned_links(strict_json.decode(state.text), state.position)
            if key not in seen
        ]
        if len(states) + len(links) > MOST_PROPAGATED:
            break
        seen.update(key for key, _ in links)
        read = await asyncio.gather(*(_read(resources, viewer, *link) for link in links))
        level = [state for state in read if state]
        states += level
    return states


def _versioned_links(value: dict[str, Any], position: str) -> Iterator[tuple[str, str]]:
    for key, member in value.items():
        if isinstance(member, dict):
            below, target = f"{position},{quoted(key)}", str(member.get("_id"))
            if "_rev" in member and target.startswith(_LINK) and target.count("/") == 1:
                yield quoted(target.removeprefix(_LINK))[1:-1], below
            yield from _versioned_links(member, below)


async def _removed(
    resources: Resources, viewer: Viewer, found: Found, after: int
) -> dict[str, Any]:
    removed: dict[str, Any] = {}
    skipped = 0
    while after < found.rev:
        question = questions.removals(viewer.rights, found.key, found.born, after, skipped)
        _, _, revs, positions = await resources.ask_one(question, viewer)
        if not revs:
            break
        for rev, position in zip(revs, positions, strict=True):
            if rev <= found.rev:
                _set_null(removed, strict_json.decode(f"[{position}]"))
        # One revision can remove more keys than one answer holds.
        skipped = revs.count(revs[-1]) + (skipped if revs[-1] == after + 1 else 0)
        after = revs[-1] - 1
    return removed


def _set_null(holder: Any, keys: list[str]) -> None:
    for key in keys[:-1]:
        holder = holder.setdefault(key, {})
        if holder is None:
            return
    holder[keys[-1]] = None
