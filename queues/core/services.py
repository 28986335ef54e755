"""OADA services as the store knows them: their modes, their servers, and where their jobs are."""

import re
from typing import Literal
from urllib.parse import quote, unquote, urlsplit

import msgspec

from queues.core import limits, names
from queues.core.errors import InvalidInput

Mode = Literal["run", "watch"]
ConnectionState = Literal["connected", "failing", "connecting", "unattended"]

# The ids of two sources: the built-in server, and the one that a `Service` was given.
BUILT_IN, HOME = "built-in", "home"
# The holder of a watched job that runs. It has no lease, so nothing reaps the job.
ELSEWHERE = "oada-worker"

_NAME = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_.:-]{{0,{limits.QUEUE_NAME - len(names.OADA) - 1}}}")
NAME_RULE = (
    f"Use 1 to {limits.QUEUE_NAME - len(names.OADA)} ASCII letters, digits and the marks _ . : - "
    "and start with a letter or a digit."
)
_TOKEN = re.compile(r"[!-~]{1,8192}")


class Filing(msgspec.Struct, frozen=True, array_like=True):
    """Where the tree lists a job's outcome. Without a status, it was unlinked and has none."""

    status: str = ""
    kind: str = ""
    day: str = ""
    refused: bool = False  # the resource did not take the status


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """The link that a job was made of, and how much of the job the tree knows."""

    source: str
    key: str  # in the list of pending jobs, and later in that of a day
    resource: str
    domain: str = ""  # empty for the built-in server
    is_old: bool = False  # of the layout with `jobs`, `jobs-success` and `jobs-failure`
    watched: bool = False  # others run it, so it is never claimed
    skipped_at: int = 0  # it was in the backlog of the start at this instant
    # Operators' retries, and how many of them the tree has been told of.
    retries: int = 0
    retries_told: int = 0
    edited: bool = False
    filing: Filing | None = None  # set once the resource has its final status
    attempts_told: int = 0
    log_told: int = 0  # bytes

    @property
    def must_reopen(self) -> bool:
        return self.retries != self.retries_told


class Server(msgspec.Struct, frozen=True):
    domain: str = ""  # empty for the built-in server
    token: str = ""
    problem: str = ""  # why an entry of `queues` names no server

    def __repr__(self) -> str:
        return f"Server({self.domain!r})"

    @classmethod
    def checked(cls, domain: object, token: object) -> "Server":
        if domain is None and token is None:
            return cls()
        if not (isinstance(token, str) and token.strip()):
            raise InvalidInput("A remote OADA server needs both a domain and a token.")
        token = re.sub(r"(?i)^bearer\s+", "", token.strip())
        if not _TOKEN.fullmatch(token):
            raise InvalidInput("A token is up to 8,192 ASCII characters, without spaces.")
        server = cls(check_domain(domain), token)
        if "://" in token:
            # A token in place of the domain would be looked up, logged and shown.
            raise InvalidInput("The token is a URL. Are the domain and the token swapped?")
        return server


class Declaration(msgspec.Struct, frozen=True):
    """A Python `Service`, as a worker tells of it."""

    name: str
    types: tuple[str, ...]
    home: Server
    concurrency: int | None = None
    skip_backlog: bool = False


class ServiceInfo(msgspec.Struct, frozen=True):
    name: str
    mode: Mode = "watch"
    is_at_home: bool = False  # a `Service` has named the built-in server as its own
    concurrency: int | None = None
    skip_at: int = 0  # the latest start, if that skipped the backlog


class Connection(msgspec.Struct, frozen=True):
    """How the bridge is getting on with one source of a service. It holds no token."""

    service: str
    source: str
    domain: str
    state: Literal["connected", "failing"]
    problem: str
    is_old: bool
    info: ServiceInfo  # this and `holder` tell whether the report is a current one
    holder: str
    since: int = 0

    def state_under(self, holder: str | None) -> ConnectionState:
        """`holder` is the process that bridges the service now, if any does."""
        if holder == self.holder:
            return self.state
        return "connecting" if holder else "unattended"


class LeftOut(msgspec.Struct, frozen=True):
    """The services of one server whose names no queue can have, so that they are not bridged."""

    domain: str
    names: tuple[str, ...]  # the first few
    count: int

    def __str__(self) -> str:
        listed = ", ".join(f"{name!r:.80}" for name in self.names)
        more = f" and {self.count - len(self.names):,} more" if self.count > len(self.names) else ""
        server = self.domain or "the built-in server"
        return f"Jobsite neither shows nor runs the jobs of {listed}{more} on {server}."


def is_service_name(name: object) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def check_service_name(name: object) -> str:
    if isinstance(name, str) and is_service_name(name):
        return name
    raise InvalidInput(f"{name!r:.120} is not a service name. {NAME_RULE}")


def check_domain(domain: object) -> str:
    """As `scheme://host[:port]`. A bare host means HTTPS, as it does to @oada/client."""
    text = domain.strip() if isinstance(domain, str) else ""
    # The text is not quoted back, since it may be a token in the wrong place.
    problem = InvalidInput(
        "An OADA domain is a host or a URL without a user name, path or query, "
        "such as oada.example.com or http://127.0.0.1:8000."
    )
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        url.port  # noqa: B018
    except ValueError:
        raise problem from None
    scheme = {"http": "http", "ws": "http", "https": "https", "wss": "https"}.get(url.scheme)
    has_host = url.hostname and re.fullmatch(r"[\w.:\[\]-]{1,260}", url.netloc)
    if not (scheme and has_host) or url.path.strip("/") or url.query or url.fragment:
        raise problem
    return f"{scheme}://{url.netloc.lower()}"


def entry_source(parent: str, key: str) -> str:
    """The id of the source that an entry in the `queues` of another source names."""
    return f"{parent}/{quote(key, safe='', errors='replace')}"


def parent_of(source: str) -> str:
    return source.rpartition("/")[0]


def queue_of(service: str) -> str:
    return names.OADA + service


def task_of(service: str, job_type: str) -> str:
    name = quote(job_type[: limits.TASK_NAME], safe=":/@+", errors="replace") or "(malformed)"
    return f"{queue_of(service)}.{name}"[: limits.TASK_NAME]


def type_of(service: str, task: str) -> str:
    return unquote(task.removeprefix(f"{queue_of(service)}."))


def failure_result(name: str, message: str, kind: str | None, stack: str | None) -> dict[str, str]:
    """As @oada/jobs writes an error."""
    result = {"name": name, "message": message, "stack": stack or f"{name}: {message}"}
    return {**result, "JobError": kind} if kind else result
