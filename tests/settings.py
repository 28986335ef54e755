import os
import tempfile

from jobsite.settings import *  # noqa: F403
from jobsite.settings import DATABASES, TASKS

SECRET_KEY = "only for tests"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

# Files, since threads and worker processes open them too.
_NAME = os.environ.get("TEST_SQLITE") or f"{tempfile.gettempdir()}/jobsite-test-{os.getpid()}"
DATABASES = {
    alias: {**DATABASES["default"], "NAME": path, "TEST": {"NAME": path}}
    for alias, path in {"default": _NAME, "other": f"{_NAME}-other"}.items()
}

TASKS = {**TASKS, "immediate": {"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"}}
