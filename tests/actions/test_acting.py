from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.utils import timezone

from queues import InvalidInput, get_job
from queues.actions import bulk, jobs, queues
from queues.actions.actors import GROUPS, PERMISSIONS, Actor, Forbidden
from queues.core.masking import MASK
from queues.core.search import parse_search
from queues.models import Action
from queues.store import registry, summaries
from tests.support.holding import Holder, counts
from tests.support.incident import TOKEN, fail_charges
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)
ALICE = Actor("alice", "cli", frozenset(PERMISSIONS))


def begin(verb, search, actor=ALICE, **options):
    return bulk.begin(actor, verb, parse_search(search), search, **options)


@pytest.mark.parametrize("verb", jobs.NEEDS)
def test_each_verb_needs_its_permission_and_its_queue(store, verb):
    (job,) = fail_charges(store, [1])
    lacking = Actor("bo", "api", ALICE.permissions - {jobs.NEEDS[verb]})
    elsewhere = Actor("bo", "api", ALICE.permissions, frozenset({"mail"}))
    for actor in (lacking, elsewhere):
        with pytest.raises(Forbidden):
            jobs.act_on_jobs(actor, verb, [job.id])
    with pytest.raises(Forbidden):
        begin(verb, "", lacking)
    assert not Action.objects.exists()


def test_a_repeated_retry_leaves_a_job_that_has_failed_again(store):
    (job,) = fail_charges(store, [1])
    seen_at = store.run(registry.now())
    assert jobs.act_on_jobs(ALICE, "retry", [job.id], seen_at=seen_at).changed == [job.id]
    Holder(store, queue="payments").fail_all()
    again = jobs.act_on_jobs(ALICE, "retry", [job.id], seen_at=seen_at)
    assert again.unchanged == {job.id: "failure"}
    assert list(Action.objects.values_list("changed", "skipped")) == [(0, 1), (1, 0)]


def test_an_edit_keeps_masked_values(store):
    (job,) = fail_charges(store, [1], note=f"paid with {TOKEN}")
    jobs.edit_and_retry(ALICE, job.id, [2, MASK], {"note": f"paid with {MASK}"})
    edited = get_job(job.id)
    assert (edited.args, edited.kwargs) == ([2, TOKEN], {"note": f"paid with {TOKEN}"})
    with pytest.raises(InvalidInput, match="masked value"):
        jobs.edit_and_retry(ALICE, job.id, [MASK, MASK], {})


def test_a_bulk_action_is_begun_once_and_can_be_stopped_and_undone(store):
    fail_charges(store, range(6000))
    first, second = (begin("delete", "state:failure", action_id="a" * 16) for _ in range(2))
    assert (first.id, first.total, Action.objects.count()) == (second.id, 6000, 1)
    steps = bulk.steps(first.id)
    done = next(steps).changed
    assert bulk.stop(ALICE, first.id)
    done = [done, *(each.changed for each in steps)][-1]
    assert counts(store, "payments") == {"deleted": done, "failure": 6000 - done}
    assert list(bulk.steps(bulk.undo(ALICE, first.id).id))[-1].changed == done
    assert counts(store, "payments") == {"failure": 6000}
    with pytest.raises(InvalidInput, match="Nothing is left"):
        bulk.undo(ALICE, first.id)


def test_a_search_is_recorded_without_its_secrets(store):
    assert begin("retry", "password:hunter2").target == f"password:{MASK}"


def test_a_web_process_takes_up_a_bulk_action_that_another_left(store, start_serve):
    fail_charges(store, range(6000))
    action = begin("retry", "state:failure")
    assert next(bulk.steps(action.id)).status == "running"
    Action.objects.update(leased_until=timezone.now())
    start_serve()
    eventually(lambda: Action.objects.get().status == "done")
    assert (Action.objects.get().changed, counts(store, "payments")) == (6000, {"queued": 6000})


def test_a_pause_says_who_why_and_until_when(store):
    queues.pause_queue(ALICE, "mail", " provider down ", timedelta(hours=1))
    pause = store.run(summaries.summarize_queue("mail")).pause
    assert (pause.actor, pause.reason, bool(pause.until)) == ("alice", "provider down", True)
    queues.resume_queue(ALICE, "mail")
    assert store.run(summaries.summarize_queue("mail")).pause is None
    assert not queues.order_worker(ALICE, "nobody", "stop")


def test_migrating_makes_the_groups_and_leaves_those_that_exist(capsys):
    Group.objects.all().delete()
    Group.objects.create(name="viewer")
    for is_told in (True, False):
        call_command("migrate")
        assert ("'Jobsite viewer'" in capsys.readouterr().out) is is_told
    granted = {g.name: {p.codename for p in g.permissions.all()} for g in Group.objects.all()}
    assert granted == {
        "viewer": set(),
        "Jobsite viewer": {"view"},
        "operator": set(GROUPS["operator"]),
    }
