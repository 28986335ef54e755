import contextlib
import os
import secrets

import hypothesis
import pytest

from queues import conf
from queues.store import get_store
from tests.support.programs import JOBSITE, ROOT, Program, environment
from tests.support.servers import RedisServer
from tests.support.topologies import single_node_cluster
from tests.support.up import LINK, UP, serve

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    """With TEST_CLUSTER, a Cluster of one node, which refuses any call that spans slots."""
    start = single_node_cluster if os.environ.get("TEST_CLUSTER") else RedisServer
    with contextlib.closing(start(tmp_path_factory.mktemp("redis"))) as server:
        yield server


@pytest.fixture
def configure(monkeypatch):
    """Changes settings, here and for the programs that the test starts. Returns the store."""

    def configure(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"JOBSITE_{name.upper()}", str(value))
        conf.use(None)
        return get_store()

    for name in [name for name in os.environ if name.startswith("JOBSITE_")]:
        monkeypatch.delenv(name)
    yield configure
    conf.use(None)


@pytest.fixture
def store(redis_server, configure):
    """An empty store: the shared server, under a prefix of this test's own."""
    yield configure(redis_url=redis_server.url, prefix=f"test-{secrets.token_hex(4)}")
    redis_server.client.flushall()


@pytest.fixture
def own_server(tmp_path_factory, configure):
    """Starts a server that the test may fill, reconfigure or kill, and makes it the store."""
    with contextlib.ExitStack() as servers:

        def start(**options):
            server = RedisServer(tmp_path_factory.mktemp("redis"), **options)
            configure(redis_url=server.url)
            return servers.enter_context(contextlib.closing(server))

        yield start


@pytest.fixture
def run():
    """Starts a program, which is ended with the test."""
    with contextlib.ExitStack() as programs:
        yield lambda *command, **options: programs.enter_context(
            contextlib.closing(Program(*command, **options))
        )


@pytest.fixture
def start_worker(run):
    def start(*arguments):
        worker = run(*JOBSITE, "worker", "--import", "tests.support.tasks", *arguments)
        worker.expect("is ready")
        return worker

    return start


@pytest.fixture
def start_up(run, configure, tmp_path):
    """Starts `jobsite up` in the test's folder, whose store then is the test's store.

    The program has the sign-in `link` and the console's `url`. Keywords go into its environment.
    """

    def start(*arguments, **variables):
        env = environment(PYTHONPATH=ROOT, **variables)
        up = run(*UP, "--import", "tests.support.tasks", *arguments, cwd=tmp_path, env=env)
        up.link, up.url = up.expect(LINK, timeout=90).group(0, 1)
        return up

    configure(home=tmp_path / ".jobsite")
    return start


@pytest.fixture
def start_serve(run, store, transactional_db):
    """Starts `jobsite serve` on the test's store and database. The program has its `url`."""

    def start(*arguments, **variables):
        return serve(run, *arguments, **variables)

    return start


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path)
