import msgspec
import pytest

from queues.actions.actors import Actor, Forbidden
from queues.actions.job_documents import Presenter
from queues.core import failures
from queues.core.masking import MASK
from queues.store import reading
from tests.support import tasks
from tests.support.holding import Holder


@pytest.fixture
def failed(store):
    job = tasks.echo.enqueue({"password": "hunter2", "user": 7})
    Holder(store).fail_all(
        failures.make_error("Denied", "hunter2 is wrong", trace="secret=hunter2")
    )
    return store.run(reading.read_job("default", job.key))


def test_people_get_masks_and_a_backup_gets_the_values(failed):
    document = Presenter(Actor.of_shell()).job(failed)
    assert (document.id, document.state, document.attempts) == (failed.id, "failure", 1)
    assert document.args == [{"password": MASK, "user": 7}]
    assert document.history[0].error == document.error
    assert b"hunter2" not in msgspec.json.encode(document)
    assert Presenter(Actor.of_shell(), unmasked=True).job(failed).args[0]["password"] == "hunter2"


def test_a_viewer_gets_no_payloads_and_no_backup(failed):
    viewer = Actor("viewer", "api", frozenset(["view"]))
    document = Presenter(viewer).job(failed)
    assert (document.args, document.kwargs, document.error.traceback) == (None, None, None)
    assert (document.error.type, document.error.message) == ("Denied", "")
    with pytest.raises(Forbidden):
        Presenter(viewer, unmasked=True)
    with pytest.raises(Forbidden):
        Presenter(Actor("mail", "api", viewer.permissions, frozenset(["mail"]))).job(failed)
