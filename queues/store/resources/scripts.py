"""The resources' scripts, and the limits and tables that are written into them."""

from pathlib import Path

from queues.store import layout
from queues.store.resources import places
from queues.store.scripts import ALWAYS, GROWS, Script

ROOT_KEY = "bookmarks"
CHANGES_KEPT = 10_000
REMOVALS_KEPT = 200_000
MOST_PROPAGATED = 1000
CHANNEL_ENDING = ":resources"

_LUA = Path(__file__).parent / "lua"
_LIBRARIES = ("base", "nodes", "text", "links", "changes")


def _table(members: dict[str, str]) -> str:
    return "{" + ", ".join(f"['{key}'] = {value}" for key, value in members.items()) + "}"


class _ResourceScript(Script):
    def __init__(self, flags: str, *files: str) -> None:
        super().__init__(files[-1], flags)
        self._files = [str(_LUA / file) for file in (*_LIBRARIES, *files)]

    def constants(self) -> dict[str, str]:
        tree = {
            place: _table({f'"{key}"': f"'{child}'" for key, child in below.items()})
            for place, below in places.TREE.items()
        }
        made = {
            place: f"{{'{kind}', {str(is_versioned).lower()}}}"
            for place, (kind, is_versioned) in places.MADE.items()
        }
        numbers = {
            "FORMAT": layout.FORMAT,
            "CHANGES_KEPT": CHANGES_KEPT,
            "REMOVALS_KEPT": REMOVALS_KEPT,
            "MOST_PROPAGATED": MOST_PROPAGATED,
            "MEMBERS_INLINE": 32,
            "BYTES_INLINE": 1024,
            "DEPTH_INLINE": 12,
            "PAGE_SIZE": 1000,
            "HISTORY_BYTES": 256 * 1024,
            "SWEEP_STEP": 100,
        }
        return {
            **{name: str(number) for name, number in numbers.items()},
            "ROOT_KEY": f"'{ROOT_KEY}'",
            "OWN_NAME": "'\"jobsite\"'",
            "CHANNEL_ENDING": f"'{CHANNEL_ENDING}'",
            "PLACE_TREE": _table(tree),
            "MADE_PLACES": _table(made),
            "GUARDED_PLACES": _table(dict.fromkeys(places.GUARDED, "true")),
            "ENTRY_PLACES": _table(dict.fromkeys(places.ENTRY, "true")),
            "RESERVED_KEYS": _table({f'"{key}"': "true" for key in places.RESERVED}),
        }


SERVE_GROWING = _ResourceScript(GROWS, "access", "paths", "serve")
SERVE = _ResourceScript(ALWAYS, "access", "paths", "serve")
SWEEP = _ResourceScript(ALWAYS, "sweep")
