"""The only package that knows Redis.

An operation is a generator that yields calls and is sent their replies (see `calls`). It does no
I/O itself, so `Store.run` and `Store.arun` both drive the same one.
"""

from typing import TYPE_CHECKING

from queues import conf

# The client is imported on first use: redis-py and asyncio would be most of `import queues`.
if TYPE_CHECKING:
    from queues.store.client import Store
else:

    def __getattr__(name):
        if name != "Store":
            raise AttributeError(name)
        from queues.store.client import Store

        return Store


__all__ = ["Store", "get_store"]

_current: "Store | None" = None


def get_store() -> "Store":
    """The store that the settings name."""
    global _current
    settings = conf.settings()
    if _current is None or _current.settings is not settings:
        from queues.store.client import Store

        _current = Store(settings)
    return _current
