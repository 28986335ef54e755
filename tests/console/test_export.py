import csv
import json

from django.contrib.auth.models import Permission

from queues import enqueue_many
from queues.core.masking import MASK
from tests.support import tasks


def test_the_current_search_is_downloaded(start_up, open_page):
    up = start_up("--no-worker")
    enqueue_many(tasks.echo.prepare({"shop": n % 2, "password": "hunter2"}) for n in range(6000))
    page = open_page(up.link)
    page.goto(f"{up.url}/jobs/?q=shop:1")

    def download(label):
        page.get_by_text("Export", exact=True).click()
        with page.expect_download() as started:
            page.get_by_role("link", name=label).click()
        return started.value.path().read_text("utf-8-sig").splitlines()

    rows = list(csv.DictReader(download("CSV")))
    assert len({row["id"] for row in rows}) == 3000
    assert json.loads(rows[0]["args"]) == [{"shop": 1, "password": MASK}]
    assert json.loads(download("Backup")[0])["args"][0]["password"] == "hunter2"
    assert "synchronous iterators" not in up.output


def test_a_viewer_gets_no_backup_and_cannot_read_others_searches(
    store, transactional_db, client, admin_client, django_user_model
):
    tasks.echo.enqueue("private")
    assert b"private" in admin_client.get("/jobs/export/?q=private").getvalue()
    viewer = django_user_model.objects.create_user("viewer")
    viewer.user_permissions.add(Permission.objects.get(codename="view"))
    client.force_login(viewer)
    assert client.get("/jobs/export/?format=backup").status_code == 403
    assert client.get("/jobs/export/?format=xlsx").status_code == 400
    assert b"format=backup" not in client.get("/jobs/").content
    assert json.loads(client.get("/jobs/export/?format=jsonl").getvalue())["args"] is None
    trail = client.get("/audit/").content.lower()
    assert b"exported" in trail
    assert b"private" not in trail
