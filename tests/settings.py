import os
import tempfile

import dj_database_url

from jobsite.settings import *  # noqa: F403
from jobsite.settings import DATABASES, TASKS

SECRET_KEY = "only for tests"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

# Files, since threads open them too. A test gives TEST_DATABASE to a program that has to share it.
_NAME = os.environ.get("TEST_DATABASE") or f"{tempfile.gettempdir()}/jobsite-test-{os.getpid()}"
DATABASES = {
    alias: {**DATABASES["default"], "NAME": path, "TEST": {"NAME": path}}
    for alias, path in {"default": _NAME, "other": f"{_NAME}-other"}.items()
}
if url := os.environ.get("TEST_POSTGRESQL"):
    DATABASES = {
        alias: {**dj_database_url.parse(url), "TEST": {"NAME": f"test_{alias}"}}
        for alias in DATABASES
    }
    if "TEST_DATABASE" in os.environ:
        DATABASES["default"]["NAME"] = _NAME

TASKS = {**TASKS, "immediate": {"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"}}
