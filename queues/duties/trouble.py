"""A duty that fails tries again later, and never takes its process down."""

import contextlib
import logging
from collections.abc import Iterator

from queues.core.errors import StoreUnavailable

logger = logging.getLogger("queues")


@contextlib.contextmanager
def carrying_on(duty: str) -> Iterator[None]:
    try:
        yield
    except StoreUnavailable:
        pass  # the worker and the console say so already
    except Exception:
        logger.exception("%s failed, and will be tried again.", duty)
