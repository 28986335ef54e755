"""Settings of the ready-made project. What differs by site comes from the environment."""

import hashlib
import os
from datetime import timedelta
from pathlib import Path

import dj_database_url

from jobsite.deployment import public_url
from jobsite.home import DATABASE_NAME, secret_key
from jobsite.mail import mail_settings
from queues import conf

HOME = Path(conf.load({}).home)

SECRET_KEY = secret_key(HOME)
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]

INSTALLED_APPS = [
    "jobsite",
    "queues",
    "axes",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "jobsite.static_files.serve",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "jobsite.urls"
ASGI_APPLICATION = "jobsite.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

_SQLITE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": str(HOME / DATABASE_NAME),
    "OPTIONS": {
        # So that pages can read while a bulk action writes, and writers queue instead of failing.
        "init_command": "PRAGMA journal_mode=WAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
    },
}
DATABASES = {"default": dj_database_url.config() if os.environ.get("DATABASE_URL") else _SQLITE}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "sign-in"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
# By name and address together, so that a stranger cannot lock a user out everywhere.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_COOLOFF_MESSAGE = "Too many wrong passwords. Try again in 15 minutes."
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]
# Browsers share cookies between ports, so two Jobsites on one machine need names of their own.
SESSION_COOKIE_NAME = "jobsite-session"
if not os.environ.get("JOBSITE_SECRET_KEY"):
    SESSION_COOKIE_NAME += "-" + hashlib.sha256(os.fsencode(HOME)).hexdigest()[:8]

# For django.tasks, from Django 6 on.
TASKS = {"default": {"BACKEND": "queues.backend.Backend", "QUEUES": []}}
globals().update(mail_settings())

TIME_ZONE = "UTC"
USE_I18N = False

STATIC_URL = "static/"
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_ALLOW_ALL_ORIGINS = False
# In a checkout, the app's static folder is a link.
SERVESTATIC_ALLOW_UNSAFE_SYMLINKS = True

if _PUBLIC := public_url():
    ALLOWED_HOSTS += [_PUBLIC.host]
    CSRF_TRUSTED_ORIGINS = [_PUBLIC.origin]
    FORCE_SCRIPT_NAME = _PUBLIC.path or None
    STATIC_URL = f"{_PUBLIC.path}/static/"
    LOGIN_REDIRECT_URL = SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{_PUBLIC.path}/"
    if _PUBLIC.is_secure:
        SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
        SECURE_SSL_HOST = _PUBLIC.origin.removeprefix("https://")
        SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
        SECURE_HSTS_SECONDS = 30 * 24 * 3600
        # HSTS for subdomains and in browsers' preload lists is for the domain's owner to decide.
        SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"errors": {"class": "logging.StreamHandler", "level": "ERROR"}},
    "loggers": {
        "django": {"handlers": ["errors"], "propagate": False},
        # The worker prints a line of its own for each job.
        "django.tasks": {"propagate": False},
    },
}
