"""Hiding secrets from people, by the names that they are kept under."""

import copy
import functools
import re
from collections.abc import Iterator
from typing import Any

from queues.core import strict_json
from queues.core.errors import InvalidInput
from queues.core.payload import Payload, decode_payload

MASK = "••••••"

DEFAULT_SECRET_WORDS = (
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "privatekey",
    "authorization",
    "credential",
    "cookie",
    "sessionid",
    "cardnumber",
    "cvv",
)

# A shorter secret would be found by chance all over an error message.
_SHORTEST_KNOWN = 6
_MOST_KNOWN = 50
_TELLING_START = 16
_NO_SEPARATORS = str.maketrans("", "", "_- ")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/@]{1,400}@")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


class Masker:
    """`api_key`, `X-Api-Key` and `apiKey` all contain the word `apikey`."""

    _known: tuple[str, ...] = ()

    def __init__(self, words: tuple[str, ...]) -> None:
        self._words = wanted = [letters for letters in map(_letters, words) if letters]
        self.is_secret = functools.lru_cache(maxsize=4096)(
            lambda name: any(word in _letters(name) for word in wanted)
        )
        word = "|".join(r"[_\- ]?".join(map(re.escape, each)) for each in wanted) or "(?!)"
        # `password=x`, `"token": "x"` and `Authorization: Bearer x` within any text.
        self._assignment = re.compile(
            rf"""((?:{word})[\w-]{{0,40}}\\?["']?\s{{0,4}}[=:]\s{{0,4}})"""
            r"""(\\"[^"]*"|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?"""
            r"""|(?:(?:bearer|basic|token) )?[^\s,;&)}\]]+)""",
            re.IGNORECASE,
        )

    def knowing(self, payload: Payload | None) -> "Masker":
        """One that also hides this payload's secrets where a text repeats them without a name."""
        found = self._secrets_of(payload) if payload else ()
        if not found:
            return self
        masker = copy.copy(self)
        masker._known = tuple(sorted(found, key=lambda text: (-len(text), text))[:_MOST_KNOWN])
        return masker

    def remembering(self, edited: str, before: Payload) -> str:
        """The encoded payload `edited`, with a note of the secrets that it no longer has."""
        payload = decode_payload(edited)
        payload.former_secrets = sorted(self._secrets_of(before) - self._secrets_of(payload))
        return strict_json.encode(payload).decode() if payload.former_secrets else edited

    def _secrets_of(self, payload: Payload) -> set[str]:
        found = (text for name, value in payload.named() for text in self._secrets(value, name))
        return {*found, *payload.former_secrets}

    def _secrets(self, value: Any, name: str, is_within: bool = False) -> Iterator[str]:
        is_within = is_within or self.is_secret(name)
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self._secrets(item, key, is_within)
        elif isinstance(value, list):
            for item in value:
                yield from self._secrets(item, "", is_within)
        elif is_within and len(text := str(value)) >= _SHORTEST_KNOWN:
            yield text

    def value(self, value: Any, name: str = "") -> Any:
        """A copy of a JSON value with its secrets masked."""
        if name and self.is_secret(name):
            return MASK
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self.value(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return value

    def text(self, text: str) -> str:
        """Free text, such as an error message, with `name=secret` and URL passwords masked."""
        for secret in self._known:
            text = text.replace(secret, MASK)
            # Previews and error lines are cut short, so either may have only its start.
            if len(secret) > _TELLING_START and (start := secret[:_TELLING_START]) in text:
                text = re.sub(re.escape(start) + r"[^\s\"']*", MASK, text)
        if "=" not in text and ":" not in text:
            return text
        text = _URL_PASSWORD.sub(lambda found: f"{found[1]}{MASK}@", text)
        if text.isascii():
            # Most texts have no such word, and this tells in a fraction of the pattern's time.
            letters = text.lower().translate(_NO_SEPARATORS)
            if not any(map(letters.__contains__, self._words)):
                return text
        return self._assignment.sub(lambda found: found[1] + MASK, text)

    def payload(self, payload: Payload) -> Payload:
        masked = [self.value(value, name) for name, value in payload.named()]
        count = len(payload.args)
        kwargs = dict(zip(payload.kwargs, masked[count:], strict=True))
        return Payload(masked[:count], kwargs, payload.names)


def restore_masked(edited: Payload, stored: Payload, masker: Masker) -> Payload:
    """`edited` began as the masked `stored`: put the real values back where it still has masks."""
    shown = masker.payload(stored)
    real, masked = dict(stored.named()), dict(shown.named())
    args = _restore(edited.args, stored.args, shown.args, "args")
    return Payload(args, _restore(edited.kwargs, real, masked, "kwargs"))


def _restore(edited: Any, real: Any, masked: Any, path: str) -> Any:
    if MASK not in repr(edited):
        return edited
    if strict_json.encode(edited) == strict_json.encode(masked):
        return real
    if isinstance(edited, dict) and isinstance(masked, dict):
        return {
            key: _restore(item, real.get(key), masked.get(key), f"{path}.{key}")
            for key, item in edited.items()
        }
    # In a list that has grown or shrunk, a secret could land on the wrong item.
    if isinstance(edited, list) and isinstance(masked, list) and len(edited) == len(masked):
        triples = enumerate(zip(edited, real, masked, strict=True))
        return [_restore(*triple, f"{path}[{index}]") for index, triple in triples]
    raise InvalidInput(
        f"{path:.200} has a masked value that cannot be matched to the one it hides. "
        f"Leave that part as it was, or type the value in place of {MASK}."
    )


@functools.cache
def masker_for(words: tuple[str, ...]) -> Masker:
    return Masker(words)
