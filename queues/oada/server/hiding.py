"""Keeping from a token what it may not see: a queue's token, and the secrets in jobs."""

import re
from typing import Any, NamedTuple

from queues.core import ksuid, strict_json
from queues.core.masking import MASK, Masker
from queues.store.resources import places
from queues.store.resources.asking import Rights

_PLAIN_ID = re.compile(r"resources/[^:=]*")


class Viewer(NamedTuple):
    rights: Rights | None = None  # None is the product's own code, which may do anything
    masker: Masker | None = None  # None for those who get the real values

    def shown(self, text: str, place: str, under: list[str] | None = None) -> str:
        """`text` is JSON at `place`, and under those keys of its resource."""
        hides_tokens = self.rights and not self.rights.administers and place in places.GUARDED
        if not (hides_tokens or self.masker):
            return text
        value = original = strict_json.decode(text)
        if hides_tokens:
            value = {} if place == "token" else _without_tokens(value, place)
        if self.masker:
            names = map(strict_json.decode, under or ())
            is_secret = any(_is_secret(self.masker, name, place) for name in names)
            value = MASK if is_secret else _masked(self.masker, value, place)
        return text if value == original else strict_json.encode(value).decode()


def _without_tokens(value: Any, place: str) -> Any:
    if place not in places.GUARDED or not isinstance(value, dict):
        return value
    return {
        key: _without_tokens(member, below)
        for key, member in value.items()
        if (below := places.step(place, key)) != "token"
    }


def _is_secret(masker: Masker, key: str, place: str) -> bool:
    """A key that the tree or chance has named, such as a service called `tokens`, hides nothing."""
    is_named_by_tree = place in ("services", "kinds", "reports")
    return not (is_named_by_tree or ksuid.PATTERN.fullmatch(key)) and masker.is_secret(key)


def _masked(masker: Masker, value: Any, place: str) -> Any:
    if not isinstance(value, dict):
        return masker.value(value)
    return {
        key: member if _is_bare_link(member) else _masked_member(masker, key, member, place)
        for key, member in value.items()
    }


def _masked_member(masker: Masker, key: str, member: Any, place: str) -> Any:
    if member is not None and _is_secret(masker, key, place):
        return MASK
    return _masked(masker, member, places.step(place, key))


def _is_bare_link(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() <= {"_id", "_rev"}
        and isinstance(value.get("_rev", 0), int)
        and _PLAIN_ID.fullmatch(str(value.get("_id"))) is not None
    )
