import asyncio
import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from queues.actions import tokens
from queues.actions.actors import PERMISSIONS, Actor, Forbidden
from queues.core.errors import InvalidInput
from queues.models import Action, ApiToken
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)


def apitoken(*arguments):
    output = io.StringIO()
    call_command("apitoken", *arguments, stdout=output, stderr=output)
    return output.getvalue()


def create(*arguments):
    return apitoken("create", *arguments).splitlines()[-1]


def test_a_token_has_every_scope_but_admin_and_is_stored_nowhere():
    token = create("billing")
    actor = tokens.authenticate(token)
    assert actor.permissions == set(PERMISSIONS) - {"administer"}
    assert actor.queues is None
    assert asyncio.run(tokens.aauthenticate(create("other"))).name.startswith("token other")
    kept = f"{[*ApiToken.objects.values(), *Action.objects.values()]} {apitoken('list')}"
    assert "billing" in kept
    assert token[-32:] not in kept


def test_scopes_and_queues_narrow_a_token():
    actor = tokens.authenticate(create("x", "--scope", "Work, enqueue", "--queue", "mail"))
    assert (actor.permissions, actor.queues) == ({"work", "enqueue"}, {"mail"})
    confined = tokens.authenticate(create("y", "--scope", "admin", "--queue", "mail"))
    with pytest.raises(Forbidden):
        tokens.create_token(confined, "wider")


@pytest.mark.parametrize(
    "arguments", [[" "], ["x", "--scope", "root"], ["x", "--queue", ""], ["x", "--days", "nan"]]
)
def test_bad_options_make_no_token(arguments):
    with pytest.raises(CommandError):
        create(*arguments)
    assert not ApiToken.objects.exists()


def test_revoking_takes_effect_at_once_here_and_soon_in_other_processes():
    here, elsewhere = create("here"), create("elsewhere")
    assert all(map(tokens.authenticate, (here, elsewhere)))
    apitoken("revoke", "here")
    assert tokens.authenticate(here) is None
    ApiToken.objects.all().delete()
    eventually(lambda: tokens.authenticate(elsewhere) is None, tokens.REMEMBERED_FOR + 2)


def test_a_shared_name_is_not_enough_to_revoke():
    first, second = create("twin"), create("twin")
    with pytest.raises(InvalidInput, match="2 tokens"):
        tokens.revoke_token(Actor.of_shell(), "twin")
    apitoken("revoke", first)
    assert tokens.authenticate(first) is None
    assert tokens.authenticate(second)


def test_a_token_expires():
    _, token = tokens.create_token(Actor.of_shell(), "brief", expires=timedelta(seconds=2))
    assert tokens.authenticate(token)
    eventually(lambda: tokens.authenticate(token) is None, 6.5)


@pytest.mark.parametrize("text", ["", "jobsite_", "jobsite_" + "0" * 48, "\ud800"])
def test_what_is_not_a_token_is_nobody(text):
    assert tokens.authenticate(text) is None
