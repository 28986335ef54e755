import contextlib

import pytest

from tests.support.proxy import FaultyProxy


@pytest.fixture
def proxy(store, redis_server, configure):
    """From now on the store is reached through this. `store` itself stays direct."""
    with contextlib.closing(FaultyProxy(redis_server.port)) as started:
        configure(redis_url=started.url)
        yield started


@pytest.fixture
def start_topology(tmp_path_factory, configure):
    """Starts a Cluster or Sentinels, and makes that the store."""
    with contextlib.ExitStack() as started:

        def start(kind, **options):
            topology = kind(lambda: tmp_path_factory.mktemp("node"), **options)
            configure(redis_url=topology.url)
            return started.enter_context(contextlib.closing(topology))

        yield start
