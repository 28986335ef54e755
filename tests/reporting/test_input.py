import pytest

from queues import Email, InvalidInput, Slack, Webhook
from queues.core.reporting.rules import Notification, Report
from tests.support.tasks import echo


def report(**options):
    return Report.checked(**{"name": "r", "columns": {"Id": "/id"}, "cron": "@daily", **options})


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Slack("ftp://example.com/T0PSECRET"), "start with https"),
        (lambda: Slack("https://example.com:99999/T0PSECRET"), "port"),
        (lambda: Slack("https://example.com/T0PSECRET\r\nX: y"), "line break"),
        (lambda: Webhook("https://example.com/", "T0PSECRET"), "16 to 500"),
        (lambda: Email("ops@example.com\nBcc: x@example.com"), "not an e-mail address"),
        (lambda: Email(""), "1 to 50"),
        (lambda: Notification.checked("n", "https://example.com/T0PSECRET"), "goes to a Slack"),
        (lambda: Notification.checked("n", Email("a@example.com"), "queued"), "is on failure"),
        (lambda: Notification.checked("n", Email("a@example.com"), tasks=echo), "names as text"),
        (lambda: report(cron="61 * * * *"), "cron line"),
        (lambda: report(timezone="Mars/Base"), "not a time zone"),
        (lambda: report(columns={"Id": "id"}), "starts with a slash"),
        (lambda: report(columns={"Id": "/reslt/x"}), "Did you mean result"),
        (lambda: report(columns={"Id": "/args/~2"}), "~0"),
        (lambda: report(filter="day:today"), "takes no day"),
    ],
)
def test_a_mistake_is_refused_with_its_reason(make, reason):
    with pytest.raises(InvalidInput, match=reason) as refusal:
        make()
    assert "T0PSECRET" not in str(refusal.value)


def test_input_as_people_type_it():
    to = Email(' "Ops, Team" <a@example.com>;\nA@example.com, ')
    assert to == Email("a@example.com")
    assert Notification.checked("n", to, " Failed ").query.states == ("failure",)
