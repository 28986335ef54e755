"""Where a production server stands: its public address, and the proxy in front of it."""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from queues.core.errors import ConfigurationError


class PublicUrl(NamedTuple):
    origin: str
    host: str
    path: str  # empty, or such as /a/b

    @property
    def is_secure(self) -> bool:
        return self.origin.startswith("https:")


def public_url() -> PublicUrl | None:
    text = os.environ.get("JOBSITE_PUBLIC_URL", "").strip()
    if not text:
        return None
    try:
        url = urlsplit(text)
        default_port = {"http": 80, "https": 443}[url.scheme]
        if not url.hostname or url.username or url.query or url.fragment:
            raise ValueError
        host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
        port = "" if url.port in (None, default_port) else f":{url.port}"
        if re.fullmatch(r"(/[\w~-][\w.~-]*)*", path := url.path.rstrip("/"), re.ASCII):
            return PublicUrl(f"{url.scheme}://{host}{port}", host, path)
    except (KeyError, ValueError):
        pass
    raise ConfigurationError(
        "JOBSITE_PUBLIC_URL is the address that people open, such as https://jobs.example.com/ "
        "or https://example.com/jobs/."
    )


def mounted_at(path: str, application: Any, *, is_stripped: bool) -> Any:
    """Gives `application` whole paths, whether or not the proxy has cut `path` off.

    Under /jobs, a request for /jobs/ could be either, and so `is_stripped` has to tell.
    """

    async def mounted(scope: dict[str, Any], receive: Any, send: Any) -> None:
        scope = {**scope, "root_path": path}
        if is_stripped or not f"{scope['path']}/".startswith(f"{path}/"):
            scope["path"] = path + scope["path"]
            scope["raw_path"] = path.encode() + scope["raw_path"]
        await application(scope, receive, send)

    return mounted if path else application
