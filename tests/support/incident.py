"""Users, and a store in the middle of an incident."""

from django.contrib.auth.models import Group, User
from django.test import Client

from queues import enqueue_many, task
from queues.core.failures import make_error
from tests.support.holding import Holder

TRACE = """Traceback (most recent call last):
  File "/shop/billing.py", line 41, in charge
    gateway.post(order)
  File "/env/site-packages/http/client.py", line 7, in post
    raise GatewayTimeout
GatewayTimeout: no answer
"""
TIMEOUT = make_error("GatewayTimeout", "no answer", location="billing.py:41", trace=TRACE)
DECLINED = make_error("JobError", "the card was declined", "declined")
TOKEN = "tok-4eC39HqLyjW"


@task(name="shop.charge", queue_name="payments")
def charge(customer_id, card_token=None, note=None):
    pass


def fail_charges(store, customers, error=TIMEOUT, **arguments):
    jobs = enqueue_many(charge.prepare(each, TOKEN, **arguments) for each in customers)
    Holder(store, queue="payments").fail_all(error)
    return jobs


def signed_in(group="operator", name=None, **options):
    client = Client(**options)
    client.user = User.objects.create_user(name or group or "staff", is_staff=True)
    client.user.groups.set(Group.objects.filter(name=group))
    client.force_login(client.user, "django.contrib.auth.backends.ModelBackend")
    return client
