"""The console in a project made by `startproject`, with only the lines that the manual gives."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import forgive
from tests.support.incident import fail_charges
from tests.support.projects import ASGI, URLS, Project
from tests.support.waiting import free_port


@pytest.fixture
def project(tmp_path, store):
    return Project(tmp_path, store)


@pytest.mark.parametrize("mode", ["Live", "Polling"])
def test_it_uses_the_projects_sign_in_prefix_and_admin(project, store, run, open_page, mode):
    project.add("urls", URLS)
    project.add("asgi", ASGI)
    project.add(
        "settings", "USE_THOUSAND_SEPARATOR = DATABASES['default']['ATOMIC_REQUESTS'] = True"
    )
    assert "queues.0001_initial... OK" in project.python("manage.py", "migrate")
    project.python("manage.py", "createsuperuser", "--noinput", "--username=bo", "--email=b@x.test")
    port = free_port()
    server = project.serve(run, port, asgi=mode == "Live")

    page = open_page(f"http://127.0.0.1:{port}/ops/work/failure/")
    page.get_by_label("Username").fill("bo")
    page.get_by_label("Password").first.fill("a password")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing has failed")).to_be_visible()
    fail_charges(store, range(3))
    page.get_by_role("button", name="Retry group").click()
    page.get_by_role("button", name="Retry 3 jobs").click()
    expect(page.locator(".work")).to_contain_text("Retried 3 jobs")
    expect(page.locator("#connection")).to_have_text(mode)

    page.goto(f"http://127.0.0.1:{port}/admin/")
    page.get_by_role("link", name="Console", exact=True).click()
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    # The project has no icon for its admin.
    forgive(page, "404")
    assert "Not Found: /ops" not in server.output


def test_system_checks_name_what_is_missing(project):
    assert "queues.W001" in project.python("manage.py", "check")
    project.add("urls", URLS)
    project.add("settings", "TEMPLATES[0]['APP_DIRS'] = False\nJOBSITE['LEESE'] = 1")
    project.add("settings", "MIDDLEWARE = [each for each in MIDDLEWARE if 'auth' not in each]")
    report = project.python("manage.py", "check")
    assert all(each in report for each in ("Did you mean LEASE", "queues.E003", "queues.E004"))


def test_it_works_under_a_sub_path(store, start_serve, open_page, django_user_model):
    port = free_port()
    url = f"http://127.0.0.1:{port}/a/b/"
    start_serve("--port", port, JOBSITE_PUBLIC_URL=url)
    django_user_model.objects.create_superuser("bo", password="a password")
    page = open_page(url + "failure/")
    page.get_by_label("User name").fill("bo")
    page.get_by_label("Password").fill("a password")
    page.keyboard.press("Enter")
    expect(page.locator("#connection")).to_have_text("Live")
    fail_charges(store, [1])
    page.get_by_role("link", name="Latest job").click()
    page.get_by_role("button", name="Retry", exact=True).click()
    expect(page.locator("#state")).to_have_text("queued")
    assert page.url.startswith(url + "jobs/")
