import contextlib

import pytest

from queues import declaring, reporting
from queues.core import ksuid
from queues.core.services import Server
from queues.store import services
from tests.oada.remote import RemoteJobsite
from tests.oada.trees import Tree, duties


@pytest.fixture(autouse=True)
def _forget_services():
    yield
    declaring.known_services.clear()
    for key, each in list(reporting.declared.items()):
        if any(queue.startswith("oada:") for queue in each.rule.query.queues):
            del reporting.declared[key]
    for name in [name for name in declaring.known_tasks if name.startswith("oada:")]:
        del declaring.known_tasks[name]


@pytest.fixture(scope="session")
def remote(tmp_path_factory):
    with contextlib.closing(RemoteJobsite(tmp_path_factory.mktemp("remote"))) as jobsite:
        yield jobsite


@pytest.fixture
def local_tree(store):
    return Tree(Server())


@pytest.fixture
def remote_tree(store, remote):
    return Tree(remote.server, f"mailer-{ksuid.new()[-8:].lower()}")


@pytest.fixture(params=["local_tree", "remote_tree"])
def tree(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def watched(tree, store):
    """A tree that only a web process's duties attend to."""
    tree.oada.ensure(tree.layout.pending, tree.layout.tree)
    if tree.server.domain:
        store.run(services.add_service(tree.name))
        store.run(services.put_source(tree.name, "home", tree.server))
    with duties():
        yield tree
