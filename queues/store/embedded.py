"""The embedded store: a real Valkey or Redis server on a private Unix socket."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from queues.core.errors import ConfigurationError
from queues.store import conda
from queues.store.address import socket_path
from queues.store.calls import Operation, ask

LOG_NAME = "store.log"


def server_command(home: Path) -> list[str]:
    data = home / "store"
    data.mkdir(mode=0o700, exist_ok=True)
    options = {
        "port": "0",
        "unixsocket": str(socket_path(home)),
        "unixsocketperm": "600",
        "dir": str(data),
        "logfile": str(home / LOG_NAME),
        "save": "",
        "appendonly": "yes",
        # On disk before the answer: an accepted job survives any crash.
        "appendfsync": "always",
        # Plain commands load in every version of both servers, and their snapshots do not.
        "aof-use-rdb-preamble": "no",
        "maxmemory-policy": "noeviction",
    }
    return [
        find_server(),
        *(part for name, value in options.items() for part in (f"--{name}", value)),
    ]


def shut_down() -> Operation[None]:
    """The answer is a closed connection, so this ends in StoreUnavailable."""
    yield from ask(("SHUTDOWN", "NOSAVE"))


def erase() -> Operation[None]:
    """Everything on the server. Only for one that tests have started for themselves."""
    yield from ask(("FLUSHALL",))


def find_server() -> str:
    """A server from PATH if one is new enough, else conda-forge's, which is fetched once."""
    for name in ("valkey-server", "redis-server"):
        if (path := shutil.which(name)) and _major_version(path) >= 7:
            return path
    return str(_fetch_server())


def _major_version(path: str) -> int:
    answer = subprocess.run([path, "--version"], capture_output=True, text=True, check=False)
    found = re.search(r"v=(\d+)", answer.stdout)
    return int(found[1]) if found else 0


def _fetch_server() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jobsite"
    try:
        return conda.fetch("valkey-server >=8", cache / "valkey") / "valkey-server"
    except ConfigurationError as error:
        remedy = (
            "Install valkey-server or redis-server 7 or later, "
            "or set JOBSITE_REDIS_URL to one that runs elsewhere."
        )
        raise ConfigurationError(f"There is no store to start. {error}\n{remedy}") from None
