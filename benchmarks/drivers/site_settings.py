"""The least Django project with models, the same for every system."""

import os

from benchmarks.drivers.common import SETTINGS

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
        # The fastest way to write that survives a crash of the process.
        "OPTIONS": {"init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL"}
        if SETTINGS.get("wal")
        else {},
    }
}
# Where djhuey is imported only for its handling of connections, it still wants a huey.
HUEY = {"huey_class": "huey.MemoryHuey", "immediate": False}
