import json

import pytest
from django.contrib.auth.models import Permission, User

from tests.yerbie.test_protocol import find

DATA = json.dumps(
    {
        "serializedJobData": json.dumps({"to": "<b>ada</b>", "password": "hunter2-hunter2"}),
        "jobClass": "com.example.MailJob",
    }
)


@pytest.fixture
def tries(port):
    """Two jobs with one token, the first of them finished."""
    port.schedule("T 1", data=DATA)
    port.finished(port.reserve()["jobToken"])
    port.schedule("T 1", data=DATA, delaySeconds=60)
    port.schedule("unrelated")
    return find('unique:"T 1"')[::-1]


def test_a_jobs_page_shows_the_java_job_and_links_its_token(tries, admin_client):
    first, second = tries
    pages = [admin_client.get(f"/jobs/{job.id}/").text for job in tries]
    assert ["outcome unknown" in page for page in pages] == [True, False]
    assert f'href="/jobs/{second.id}/">Later job: scheduled' in pages[0]
    assert f'href="/jobs/{first.id}/">Earlier job: success' in pages[1]
    for page in pages:
        assert page.count(" job: ") == 1
        assert "<code>com.example.MailJob</code>" in page
        assert "&quot;to&quot;: &quot;&lt;b&gt;ada" in page
        assert "hunter2" not in page
    assert "?q=unique%3A%22T%201%22" in pages[0]
    listed = admin_client.get("/jobs/", {"q": 'unique:"T 1"'}).text
    assert [job.id in listed for job in find()] == [False, True, True]


def test_a_viewer_sees_neither_the_data_nor_the_token(tries, client, db):
    viewer = User.objects.create_user("viewer")
    viewer.user_permissions.add(Permission.objects.get(codename="view"))
    client.force_login(viewer, "django.contrib.auth.backends.ModelBackend")
    page = client.get(f"/jobs/{tries[0].id}/").text
    assert "outcome unknown" in page
    assert "MailJob" not in page
    assert "T 1" not in page
