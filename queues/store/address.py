"""Which store to talk to."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from queues.conf import Settings, command
from queues.core.errors import ConfigurationError

# macOS allows a socket's path 104 bytes.
_LONGEST_SOCKET_PATH = 100


_URL = re.compile(
    r"(?P<scheme>rediss?)(?P<sentinel>\+sentinel)?://(?P<user>[^/?]*@)?(?P<nodes>[^/?@]+)"
    r"(?(sentinel)/(?P<service>[^/?]+))(?P<rest>(/\d*)?(\?.*)?)",
    re.IGNORECASE,
)


class Address(NamedTuple):
    name: str  # for people, without any password
    advice: str  # what to do when nothing answers
    url_start: str  # a node's URL is this, the node and `url_end`
    nodes: tuple[str, ...] = ("",)  # `host:port`; several of a Cluster, for when one is down
    url_end: str = ""
    # If there is a service, these know which node is its primary.
    sentinels: tuple[str, ...] = ()
    service: str = ""

    def url_of(self, node: str) -> str:
        return self.url_start + node + self.url_end


def address_of(settings: Settings) -> Address:
    url = settings.redis_url.strip()
    if not url:
        advice = (
            f"Start it with `{command('up')}`, set JOBSITE_HOME to the folder of one that runs, "
            "or set JOBSITE_REDIS_URL to a Redis of your own."
        )
        return Address(
            settings.home, advice, "unix://" + quote(str(socket_path(Path(settings.home))))
        )
    name = re.sub(r"(?<=://).*@|\?.*", "", url)
    advice = "Check that it runs, and the JOBSITE_REDIS_URL setting."
    if url.startswith("unix://"):
        return Address(name, advice, url)
    found = _URL.fullmatch(url)
    if not found:
        raise ConfigurationError(
            "The REDIS_URL setting is not of the form redis://[USER:PASSWORD@]HOST[:PORT][/DB], "
            "nor rediss://, unix://PATH or redis+sentinel://HOST:PORT,HOST:PORT/SERVICE[/DB]. "
            "In a password, write / as %2F and ? as %3F."
        )
    start = f"{found['scheme'].lower()}://{found['user'] or ''}"
    nodes = tuple(node.strip() for node in found["nodes"].split(",") if node.strip())
    if found["sentinel"]:
        return Address(name, advice, start, nodes[:1], found["rest"], nodes, found["service"])
    return Address(name, advice, start, nodes, found["rest"])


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
