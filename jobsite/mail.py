"""The ready-made project's mail server, from JOBSITE_EMAIL_URL."""

import os
from typing import Any, NoReturn
from urllib.parse import unquote, urlsplit

import django
from django.core.mail.backends.base import BaseEmailBackend

from queues.core.errors import ConfigurationError

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465}
_OLDER_NAMES = {"username": "host_user", "password": "host_password"}
_TIMEOUT = 20


class NoServer(BaseEmailBackend):
    """Django's default would try this machine, and then say little of use."""

    def send_messages(self, email_messages: Any) -> NoReturn:
        raise ConfigurationError("No mail server is set. Name one in JOBSITE_EMAIL_URL.")


def mail_settings() -> dict[str, Any]:
    options = _options(os.environ.get("JOBSITE_EMAIL_URL", "").strip())
    backend = "django.core.mail.backends.smtp.EmailBackend" if options else "jobsite.mail.NoServer"
    settings: dict[str, Any] = {
        "DEFAULT_FROM_EMAIL": os.environ.get("JOBSITE_EMAIL_FROM", "").strip()
        or "jobsite@localhost"
    }
    if django.VERSION >= (6, 1):
        return settings | {"MAILERS": {"default": {"BACKEND": backend, "OPTIONS": options}}}
    for name, value in {"backend": backend, **options}.items():
        settings[f"EMAIL_{_OLDER_NAMES.get(name, name).upper()}"] = value
    return settings


def _options(text: str) -> dict[str, Any]:
    if not text:
        return {}
    try:
        url = urlsplit(text)
        if not url.hostname or url.path.strip("/") or url.query or url.fragment:
            raise ValueError
        usual_port = _PORTS[url.scheme]
        return {
            "host": url.hostname,
            "port": url.port or usual_port,
            "username": unquote(url.username or ""),
            "password": unquote(url.password or ""),
            # A password never travels in the clear.
            "use_tls": url.scheme == "smtp+tls" or (url.scheme == "smtp" and bool(url.password)),
            "use_ssl": url.scheme == "smtps",
            "timeout": _TIMEOUT,
        }
    except (KeyError, ValueError):
        raise ConfigurationError(
            "JOBSITE_EMAIL_URL is smtp://, smtp+tls:// (STARTTLS) or smtps://, and then "
            "user:password@host:port. Percent-encode any / ? # or @ in the password."
        ) from None
