"""A visitor of the consoles: one kept connection, cookies, and checks of what comes back."""

import html
import http.client
import re
from collections.abc import Mapping
from http.cookies import SimpleCookie
from urllib.parse import urlencode

from benchmarks.drivers.incident import PASSWORD, USER
from benchmarks.processes import PATIENCE, BenchmarkError

Form = Mapping[str, str | list[str]]


class Visitor:
    def __init__(self, port: int) -> None:
        self.host = f"127.0.0.1:{port}"
        self._connection = http.client.HTTPConnection(self.host, timeout=PATIENCE)
        self._cookies: dict[str, str] = {}

    @property
    def cookie(self) -> str:
        return "; ".join(f"{name}={value}" for name, value in self._cookies.items())

    def close(self) -> None:
        """Call it after a pause, in which a server closes its end. The next request connects."""
        self._connection.close()

    def sign_in(self, path: str) -> None:
        self.get(path)
        self.send("POST", path, {"username": USER, "password": PASSWORD}, status=302)

    def get(self, path: str) -> str:
        return self.send("GET", path)

    def send(self, method: str, path: str, form: Form | None = None, status: int = 200) -> str:
        headers = {"Cookie": self.cookie}
        if form is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            headers["X-CSRFToken"] = self._cookies["csrftoken"]
        self._connection.request(method, path, urlencode(form, True) if form else None, headers)
        response = self._connection.getresponse()
        text = response.read().decode()
        if response.status != status:
            raise BenchmarkError(f"{method} {path} gave {response.status}: {text[:1000]}")
        for header in response.headers.get_all("Set-Cookie", []):
            self._cookies.update((name, each.value) for name, each in SimpleCookie(header).items())
        # As if Django's messages had been shown. They would pile up, and slow django-rq down.
        self._cookies.pop("messages", None)
        return text


def attributes(page: str, pattern: str) -> list[str]:
    return [html.unescape(value) for value in re.findall(pattern, page)]


def expect(page: str, pattern: str, times: int | None = None) -> None:
    """Without `times`, once or more."""
    found = len(re.findall(pattern, page))
    if not found if times is None else found != times:
        raise BenchmarkError(f"A page has `{pattern}` {found} times:\n{page[-3000:]}")
