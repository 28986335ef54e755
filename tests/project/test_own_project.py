"""Commands and advice in a project made by `startproject`."""

import signal
import sys

import pytest
from django.contrib.auth.models import User

from queues import task
from queues.checks import check_settings
from tests.support.programs import descendants_of, is_running
from tests.support.projects import URLS, Project
from tests.support.up import UP


def start_up(run, project):
    command = (sys.executable, "manage.py", "up", "--import", "shop.work")
    project.add("urls", URLS)
    project.add("work", "from django.conf import settings\nfrom queues import task")
    project.add("work", "@task\ndef urls(): return settings.ROOT_URLCONF")
    up = run(*command, cwd=project.folder, env=project.env)
    up.expect("(?s)console is at /ops/work/.*is ready")
    return up


def ask_for_urls():
    return task(name="shop.work.urls")(lambda: None).enqueue().wait(20)


def test_up_gives_a_project_without_redis_a_store_and_a_worker(run, configure, tmp_path):
    project = Project(tmp_path)
    assert "Start it with `python manage.py up`" in project.python("manage.py", "worker")
    up = start_up(run, project)
    configure(home=tmp_path / ".jobsite")
    assert ask_for_urls() == "shop.urls"

    processes = descendants_of(up.pid)
    up.signal(signal.SIGINT)
    assert up.wait() == 0
    assert not any(map(is_running, processes))
    assert not (tmp_path / ".jobsite" / "secret-key").exists()


def test_the_ready_made_up_points_to_the_projects_own(run, tmp_path):
    project = Project(tmp_path)
    run(*UP, "--no-worker", cwd=tmp_path, env=project.env).expect("run `python manage.py up`")


def test_up_keeps_no_folder_where_the_project_names_a_store(run, store, tmp_path):
    start_up(run, Project(tmp_path, store))
    assert ask_for_urls() == "shop.urls"
    assert not (tmp_path / ".jobsite").exists()


@pytest.mark.django_db
def test_the_console_names_the_projects_own_command(store, client, settings):
    client.force_login(User.objects.create_superuser("ada"), settings.AUTHENTICATION_BACKENDS[-1])
    assert "jobsite worker" in client.get("/workers/").text
    settings.INSTALLED_APPS = [each for each in settings.INSTALLED_APPS if each != "jobsite"]
    assert "python manage.py worker" in client.get("/workers/").text


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("redis://localhost", "JOBSITE is a dict"),
        (None, "JOBSITE is a dict"),
        ({"REDIS_URL": "localhost:6379"}, "not of the form redis://"),
    ],
)
def test_a_system_check_names_a_wrong_setting(settings, value, complaint):
    settings.JOBSITE = value
    (problem,) = check_settings()
    assert complaint in problem.msg
