"""What the ready-made project keeps beside the embedded store: a secret key and its database."""

import contextlib
import os
import secrets
from pathlib import Path

DATABASE_NAME = "jobsite.sqlite3"
_KEY_NAME = "secret-key"


def secret_key(home: Path) -> str:
    """The one in the environment, or the one that `up` made. Empty if there is neither."""
    if key := os.environ.get("JOBSITE_SECRET_KEY"):
        return key
    with contextlib.suppress(OSError):
        return (home / _KEY_NAME).read_text().strip()
    return ""


def first_files(home: Path) -> dict[Path, str]:
    return {home / _KEY_NAME: secrets.token_urlsafe(50), home / DATABASE_NAME: ""}
