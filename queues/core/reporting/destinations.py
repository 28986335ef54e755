"""Where a notification or a report goes. No error and no repr repeats a URL or a secret."""

import base64
import hmac
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import force_setattr

from queues.core.errors import InvalidInput

ADDRESSES = 50
_LONGEST_URL = 2000
_ADDRESS = re.compile(r"[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*@[\w-]+(\.[\w-]+)*")
_NAMED_ADDRESS = re.compile(r'(?:"[^"\n]*"|[^<>,;@"\n]*)\s*<([^<>]*)>')


class _Destination(msgspec.Struct, frozen=True, tag=str.lower, tag_field="to"):
    @property
    def type(self) -> str:
        return self.__class__.__name__.lower()

    def __repr__(self) -> str:
        return f"<{self}>"


class Slack(_Destination, frozen=True):
    """The URL of an incoming webhook."""

    url: str

    def __post_init__(self) -> None:
        force_setattr(self, "url", _check_url(self.url))

    def __str__(self) -> str:
        return "Slack"


class Webhook(_Destination, frozen=True):
    """Gets JSON by POST, signed with `secret` as Standard Webhooks describes."""

    url: str
    secret: str

    def __post_init__(self) -> None:
        force_setattr(self, "url", _check_url(self.url))
        force_setattr(self, "secret", self.secret.strip() if isinstance(self.secret, str) else "")
        try:
            if not 16 <= len(self._key) <= 500:
                raise ValueError
        except ValueError:
            raise InvalidInput(
                "A signing secret is 16 to 500 characters, or whsec_ and as many bytes in base 64."
            ) from None

    def __str__(self) -> str:
        return "Webhook"

    @property
    def _key(self) -> bytes:
        if self.secret.startswith("whsec_"):
            return base64.b64decode(self.secret.removeprefix("whsec_") + "==")
        return self.secret.encode()

    def headers(self, message_id: str, seconds: int, body: bytes) -> dict[str, str]:
        signature = hmac.digest(self._key, f"{message_id}.{seconds}.".encode() + body, "sha256")
        return {
            "webhook-id": message_id,
            "webhook-timestamp": str(seconds),
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }


class Email(_Destination, frozen=True):
    """One address or several, as a list or with commas between them."""

    addresses: str | tuple[str, ...]

    def __post_init__(self) -> None:
        force_setattr(self, "addresses", _check_addresses(self.addresses))

    def __str__(self) -> str:
        return f"E-mail to {', '.join(self.addresses)}"


class Function(_Destination, frozen=True):
    """Only the processes that have imported it can call it."""

    name: str

    def __str__(self) -> str:
        return f"The function {self.name}"


Destination = Slack | Webhook | Email | Function


def _check_url(typed: object) -> str:
    text = typed.strip() if isinstance(typed, str) else ""
    if len(text) > _LONGEST_URL:
        raise InvalidInput(f"The URL can have at most {_LONGEST_URL:,} characters.")
    if not text.lower().startswith(("http://", "https://")):
        raise InvalidInput("The URL has to start with https:// or http://.")
    if " " in text or not text.isprintable():
        raise InvalidInput("The URL has a space or a line break in it.")
    try:
        url = urlsplit(text)
        if url.port == 0 or not re.fullmatch(r"[\w.:-]+", url.hostname or ""):
            raise ValueError
    except ValueError:
        raise InvalidInput("The URL needs a host name, and any port to be 1 to 65535.") from None
    return text


def _check_addresses(typed: str | Iterable[str]) -> tuple[str, ...]:
    text = typed if isinstance(typed, str) else ",".join(map(str, typed))
    if len(text) > 300 * ADDRESSES:
        raise InvalidInput(f"Give 1 to {ADDRESSES} e-mail addresses.")
    # As mail programs copy them: `Ops <ops@example.com>; ...`.
    parts = re.findall(r"[^\s,;]+", _NAMED_ADDRESS.sub(r",\1,", text))
    addresses: dict[str, str] = {}
    for address in (part.removeprefix("mailto:") for part in parts):
        if len(address) > 254 or not _ADDRESS.fullmatch(address):
            raise InvalidInput(f"{address!r:.80} is not an e-mail address.")
        addresses.setdefault(address.lower(), address)
    if not 0 < len(addresses) <= ADDRESSES:
        raise InvalidInput(f"Give 1 to {ADDRESSES} e-mail addresses.")
    return tuple(addresses.values())
