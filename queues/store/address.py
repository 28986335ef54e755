"""Which store to talk to."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from queues.conf import Settings
from queues.core.errors import ConfigurationError

# macOS allows a socket's path 104 bytes.
_LONGEST_SOCKET_PATH = 100


class Address(NamedTuple):
    url: str
    name: str  # for people, without any password
    advice: str  # what to do when nothing answers


def address_of(settings: Settings) -> Address:
    url = settings.redis_url.strip()
    if url:
        name = re.sub(r"(?<=://).*@|\?.*", "", url)
        return Address(url, name, "Check that it runs, and the JOBSITE_REDIS_URL setting.")
    return Address(
        "unix://" + quote(str(socket_path(Path(settings.home)))),
        settings.home,
        "Start it with `jobsite up`, set JOBSITE_HOME to the folder of one that runs, "
        "or set JOBSITE_REDIS_URL to a Redis of your own.",
    )


def socket_path(home: Path) -> Path:
    """In `home` if that is short enough, else in a private folder named after it."""
    path = home.resolve() / "store.sock"
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        return path
    # Not the TMPDIR: every process has to find the same path.
    folder = Path(f"/tmp/jobsite-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise ConfigurationError(f"{folder} is not private. Use a shorter JOBSITE_HOME.")
    return folder / (hashlib.sha256(os.fsencode(path)).hexdigest()[:24] + ".sock")
