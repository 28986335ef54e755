"""What Redis's errors mean for a call, and how they are put to the user."""

from redis import exceptions

from queues.core.errors import ConfigurationError, StoreError, StoreFull, StoreUnavailable
from queues.store import layout
from queues.store.address import Address

# The call may or may not have run.
CONNECTION_ERRORS = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.InvalidResponse,
    OSError,
)
_NOT_NOW = (exceptions.ReadOnlyError, exceptions.ClusterDownError)
_NOT_NOW_CODES = ("BUSY", "MISCONF", "NOREPLICAS", "READONLY", "UNBLOCKED")


def is_not_now(reply: object) -> bool:
    """The server answers, but cannot serve. A fresh connection may reach one that can."""
    return isinstance(reply, _NOT_NOW) or (
        isinstance(reply, exceptions.ResponseError) and str(reply).startswith(_NOT_NOW_CODES)
    )


def is_migrating(reply: object) -> bool:
    """A queue's keys are split between two nodes, and no script can run until they have moved."""
    return isinstance(reply, exceptions.TryAgainError) or type(reply) is exceptions.AskError


def translate(error: Exception, address: Address) -> Exception:
    name, text = address.name, str(error).rstrip(".") or "no answer in time"
    if isinstance(error, StoreError):
        return error
    if isinstance(error, exceptions.OutOfMemoryError) or text.startswith("OOM"):
        return StoreFull(
            f"The store at {name} is at its memory limit, so it takes no new jobs. "
            "Let workers catch up, purge finished jobs, or raise its maxmemory."
        )
    if text.startswith("NEWERFORMAT"):
        return ConfigurationError(
            f"The store at {name} holds data in format {text.split()[1]}, and this version "
            f"of Jobsite reads only up to format {layout.FORMAT}. Upgrade Jobsite."
        )
    if isinstance(error, exceptions.AuthenticationError):
        return StoreUnavailable(
            f"The store at {name} refused the user or password in JOBSITE_REDIS_URL. ({text}.)"
        )
    if isinstance(error, CONNECTION_ERRORS):
        return StoreUnavailable(f"Cannot reach the store at {name}. {address.advice} ({text}.)")
    if is_migrating(error) or isinstance(error, exceptions.MovedError):
        return StoreUnavailable(
            f"The store at {name} is moving this queue to another node ({text})."
        )
    if is_not_now(error):
        return StoreUnavailable(f"The store at {name} cannot serve right now: {text}.")
    return StoreError(f"The store at {name} refused a call: {text}.")
