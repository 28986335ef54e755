"""The least Django project with models, the same for every system."""

import os

from benchmarks.drivers.common import SETTINGS, URL

SECRET_KEY = "It serves no page and signs nothing."
USE_I18N = False
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    *SETTINGS.get("apps", "").split(),
]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": os.environ["BENCHMARK_DATABASE"],
        "CONN_MAX_AGE": None if SETTINGS.get("keeps_connection") else 0,
        "OPTIONS": {"init_command": SETTINGS.get("pragmas", "")},
    }
}

if "backend" in SETTINGS:
    _OPTIONS = {"REDIS_URL": URL} if "django_tasks_redis" in INSTALLED_APPS else {}
    TASKS = {"default": {"BACKEND": SETTINGS["backend"], "OPTIONS": _OPTIONS}}
HUEY = {"name": "benchmark", "url": URL, "immediate": False}
RQ_QUEUES = {"default": {"URL": URL}}
