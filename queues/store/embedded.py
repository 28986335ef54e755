"""The embedded store: a real Valkey or Redis server on a private Unix socket."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from queues.core.errors import ConfigurationError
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
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jobsite"
    server = cache / "valkey" / "bin" / "valkey-server"
    if not server.exists():
        _fetch(cache / "valkey")
    return str(server)


def _major_version(path: str) -> int:
    answer = subprocess.run([path, "--version"], capture_output=True, text=True, check=False)
    found = re.search(r"v=(\d+)", answer.stdout)
    return int(found[1]) if found else 0


def _fetch(target: Path) -> None:
    remedy = (
        "Install valkey-server or redis-server 7 or later, "
        "or set JOBSITE_REDIS_URL to one that runs elsewhere."
    )
    try:
        import rattler  # noqa: F401
    except ImportError:
        raise ConfigurationError(
            f"There is no store to start. {remedy} "
            "Or run `pip install py-rattler` (the `embedded` extra), and Jobsite fetches one."
        ) from None
    print(f"Fetching valkey-server from conda-forge into {target}, once.", file=sys.stderr)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Put in place only when whole, so that an interrupted fetch leaves nothing to trip over.
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        command = [sys.executable, "-m", __name__, scratch]
        fetch = subprocess.run(command, capture_output=True, text=True, check=False)
        installed = Path(scratch, "valkey")
        if not (installed / "done").exists():
            reason = fetch.stderr.strip().rpartition("\n")[2]
            raise ConfigurationError(f"Fetching valkey-server failed: {reason}\n{remedy}")
        if not target.exists():
            installed.rename(target)


async def install(scratch: Path, package: str, folder: str) -> None:
    """Installs a package of conda-forge into `scratch / folder`, and marks that as `done`."""
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    target = scratch / folder
    await rattler.install(records, target, cache_dir=scratch / "packages", show_progress=False)
    (target / "done").touch()


if __name__ == "__main__":
    # In a process of its own, which takes the installer's threads with it.
    asyncio.run(install(Path(sys.argv[1]), "valkey-server >=8", "valkey"))
