"""Settings: Django's `JOBSITE` dict, then `JOBSITE_*` in the environment, then the defaults."""

import contextlib
import difflib
import ipaddress
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from queues.core import limits
from queues.core.errors import ConfigurationError
from queues.core.masking import DEFAULT_SECRET_WORDS, Masker, masker_for
from queues.core.updates import LEVELS, Level

Seconds = Annotated[float, msgspec.Meta(ge=0, le=4e9)]
Count = Annotated[int, msgspec.Meta(ge=0)]
Size = Annotated[int, msgspec.Meta(ge=limits.KIB, le=256 * limits.MIB)]

_DAY = 24 * 3600


class Settings(msgspec.Struct, frozen=True, rename="upper"):
    """docs/settings.md describes each of these."""

    redis_url: str = ""
    prefix: str = "jobsite"
    home: str = ".jobsite"
    imports: tuple[str, ...] = ()
    store_timeout: Annotated[float, msgspec.Meta(gt=0, le=_DAY)] = 5
    wait_for_replicas: Count = 0

    lease: Annotated[float, msgspec.Meta(ge=1, le=_DAY)] = 30
    max_deliveries: Annotated[int, msgspec.Meta(ge=1)] = 5
    shutdown_grace: Seconds = 20
    unknown_task_patience: Seconds = 600
    log_level: str = "info"
    public_url: str = ""

    keep_finished: Seconds = 7 * _DAY
    keep_finished_count: Count = 100_000
    keep_finished_at_least: Seconds = 300
    keep_deleted: Seconds = _DAY
    keep_oada_changes: Seconds = _DAY
    keep_reports: Seconds = 30 * _DAY
    keep_daily_counts: Annotated[int, msgspec.Meta(ge=1, le=36_500)] = 366

    max_payload: Size = 16 * limits.MIB
    max_result: Size = 16 * limits.MIB
    secret_words: tuple[str, ...] = DEFAULT_SECRET_WORDS

    yerbie_lease: Annotated[float, msgspec.Meta(ge=0.01, le=_DAY)] = 10
    yerbie_trusted_networks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.:-]{1,100}", self.prefix, re.ASCII):
            raise ValueError("PREFIX takes 1 to 100 letters, digits and the marks _ . : -")
        if self.log_level.lower() not in LEVELS:
            raise ValueError("LOG_LEVEL must be trace, debug, info, warning or error")
        for network in self.yerbie_trusted_networks:
            try:
                ipaddress.ip_network(network, strict=False)
            except ValueError as error:
                raise ValueError(f"YERBIE_TRUSTED_NETWORKS: {error}") from None
        if not re.fullmatch(r"(https?://[^\s<>|?#]+)?", self.public_url, re.IGNORECASE):
            raise ValueError(
                "JOBSITE_PUBLIC_URL is the console's address, such as https://example.com/"
            )
        # Fixed now, because a task or a script may change directory later.
        msgspec.structs.force_setattr(self, "home", str(Path(self.home).expanduser().absolute()))

    @property
    def masker(self) -> Masker:
        return masker_for(self.secret_words)

    def link(self, path: str) -> str | None:
        """The address of one of the console's pages, if PUBLIC_URL is set."""
        return f"{self.public_url.rstrip('/')}/{path}" if self.public_url else None

    @property
    def kept_levels(self) -> frozenset[Level]:
        """The levels of update that are stored."""
        lowest = [str(level) for level in LEVELS].index(self.log_level.lower())
        # As in @oada/jobs, this variable names the further levels to keep.
        asked = os.environ.get("OADA_JOBS_LOGGING", "").lower()
        further = (level for level in LEVELS if level in asked or "*" in asked)
        return frozenset((*LEVELS[lowest:], *further))


def django_is_configured() -> bool:
    """Asks without importing Django, which a plain script need not wait for."""
    if os.environ.get("DJANGO_SETTINGS_MODULE"):
        return True
    return "django.conf" in sys.modules and bool(sys.modules["django.conf"].settings.configured)


def command(*arguments: str) -> str:
    """One of Jobsite's commands, as people have to type it in this project."""
    program = ["jobsite"]
    if django_is_configured():
        from django.conf import settings as django_settings

        if "jobsite" not in django_settings.INSTALLED_APPS:
            program = ["python", "manage.py"]
    return shlex.join([*program, *arguments])


_current: Settings | None = None
_pinned: dict[str, Any] = {}


def settings() -> Settings:
    """Read on first use, not at import."""
    global _current
    if _current is None:
        _current = load(from_django())
    return _current


def use(replacement: Settings | None) -> None:
    """Replace this process's settings. After None, they are read anew."""
    global _current
    _current = replacement


@contextlib.contextmanager
def pinned(**values: Any) -> Iterator[None]:
    """These hold meanwhile, even if the settings are changed and read anew."""
    global _pinned
    before, _pinned = _pinned, {**_pinned, **values}
    use(None)
    try:
        yield
    finally:
        _pinned = before
        use(None)


def load(overrides: dict[str, Any]) -> Settings:
    values: dict[str, Any] = {}
    for field in msgspec.structs.fields(Settings):
        if text := os.environ.get(f"JOBSITE_{field.encode_name}", "").strip():
            is_list = isinstance(field.default, tuple)
            values[field.encode_name] = text.replace(",", " ").split() if is_list else text
    for name, value in (*overrides.items(), *_pinned.items()):
        if value is not None:
            values[_known_name(name)] = _plain(value)
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigurationError(f"A Jobsite setting is wrong: {error}".replace("$.", "")) from None


def from_django() -> dict[str, Any]:
    if not django_is_configured():
        return {}
    from django.conf import settings as django_settings

    values = getattr(django_settings, "JOBSITE", {})
    if not isinstance(values, Mapping):
        raise ConfigurationError('JOBSITE is a dict, such as {"REDIS_URL": "redis://localhost"}.')
    return dict(values)


def _known_name(name: str) -> str:
    known = [field.encode_name for field in msgspec.structs.fields(Settings)]
    if name.upper() in known:
        return name.upper()
    close = difflib.get_close_matches(name.upper(), known, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise ConfigurationError(f"JOBSITE has no setting {name!r}.{hint}")


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.total_seconds() if hasattr(value, "total_seconds") else value
