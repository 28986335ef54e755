"""The only package that knows Redis.

An operation is a generator that yields calls and is sent their replies (see `calls`). It does no
I/O itself, so `Store.run` and `Store.arun` both drive the same one.
"""

from queues.store.client import Store, get_store

__all__ = ["Store", "get_store"]
