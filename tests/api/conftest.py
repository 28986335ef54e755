import contextlib

import pytest

from queues.actions import tokens
from queues.actions.actors import Actor
from tests.support.programs import Program
from tests.support.rest import Client
from tests.support.up import serve

PREFIX = "rest"


@pytest.fixture(scope="package")
def shared_server(redis_server, django_db_setup):
    with contextlib.ExitStack() as programs:
        yield serve(
            lambda *command, **options: programs.enter_context(
                contextlib.closing(Program(*command, **options))
            ),
            JOBSITE_REDIS_URL=redis_server.url,
            JOBSITE_PREFIX=PREFIX,
        )


@pytest.fixture
def store(redis_server, configure):
    yield configure(redis_url=redis_server.url, prefix=PREFIX)
    redis_server.client.flushall()


@pytest.fixture
def connect(transactional_db):
    """Makes a token, and a client that sends it to a server."""
    with contextlib.ExitStack() as clients:

        def connect(server, scopes=tokens.DEFAULT_SCOPES, queues=()):
            token = scopes and tokens.create_token(Actor.of_shell(), "test", scopes, queues)[1]
            return clients.enter_context(Client(server.url, token))

        yield connect


@pytest.fixture
def client_with(shared_server, store, connect):
    before = len(shared_server.output)
    yield lambda *scopes, queues=(): connect(shared_server, scopes, queues)
    assert "Traceback" not in shared_server.output[before:], shared_server.output[before:]


@pytest.fixture
def api(client_with):
    """With the default scopes, and a task `resize` for the queue `images`."""
    client = client_with(*tokens.DEFAULT_SCOPES)
    client.register()
    return client
