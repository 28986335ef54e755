"""The folder that holds the embedded store, the SQLite file and the secret key."""

import contextlib
import fcntl
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from queues.core.errors import ConfigurationError


def secret_key(home: Path) -> str:
    """The one in the environment, or the one that `up` made. Empty if there is neither."""
    if key := os.environ.get("JOBSITE_SECRET_KEY"):
        return key
    with contextlib.suppress(OSError):
        return (home / "secret-key").read_text().strip()
    return ""


@contextlib.contextmanager
def occupy(home: Path) -> Iterator[None]:
    """Create the folder if need be, and keep any other `up` out of it."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = open(home / "up.lock", "a+", opener=_private)  # noqa: SIM115
    except OSError as error:
        raise ConfigurationError(
            f"Cannot keep data in {home}: {error.strerror}. Set JOBSITE_HOME to another folder."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise ConfigurationError(
                f"Jobsite is already running on {home} (process {lock.read().strip()}). "
                "Stop that one, or set JOBSITE_HOME to another folder."
            ) from None
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        # The folder may have been made by someone else, and for other things too.
        for name, content in (
            (".gitignore", "*\n"),
            ("secret-key", secrets.token_urlsafe(50)),
            ("jobsite.sqlite3", ""),
        ):
            with (
                contextlib.suppress(FileExistsError),
                open(home / name, "x", opener=_private) as file,
            ):
                file.write(content)
        yield


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
