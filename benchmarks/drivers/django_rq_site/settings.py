import os

from benchmarks.drivers.common import URL
from benchmarks.drivers.incident import QUEUES

SECRET_KEY = os.environ["BENCHMARK_SECRET_KEY"]
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "benchmarks.drivers.django_rq_site.urls"
STATIC_URL = "static/"
USE_I18N = False
RQ_QUEUES = {name: {"URL": URL} for name in QUEUES}

_CONTRIB = ("admin", "auth", "contenttypes", "messages", "sessions")
INSTALLED_APPS = ["django_rq", *(f"django.contrib.{name}" for name in _CONTRIB)]
# Only what the pages cannot do without.
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
_PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
]
# Django caches the templates of this loader.
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": _PROCESSORS},
    }
]
SILENCED_SYSTEM_CHECKS = ["admin.E404"]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": os.environ["BENCHMARK_DATABASE"],
        "CONN_MAX_AGE": None,
    }
}
