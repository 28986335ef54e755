import contextlib

import pytest

from tests.support.proxy import FaultyProxy


@pytest.fixture
def proxy(store, redis_server, configure):
    """From now on the store is reached through this. `store` itself stays direct."""
    with contextlib.closing(FaultyProxy(redis_server.port)) as started:
        configure(redis_url=started.url)
        yield started
