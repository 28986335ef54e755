"""Reading request bodies, and the fields that several of them have."""

import codecs
import re
from datetime import datetime, timedelta
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from django.http import HttpRequest
from msgspec import Meta, inspect

from queues import conf
from queues.api.problems import Refusal, blaming, invalid
from queues.core import limits
from queues.core.options import Backoff, Policy
from queues.core.times import check_run_after

T = TypeVar("T")

MOST_NEW_JOBS = 10_000
MOST_ITEMS = 1000
LONGEST_WAIT = 60

QueueName = Annotated[
    str, Meta(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:-]*$", max_length=limits.QUEUE_NAME)
]
TaskName = Annotated[str, Meta(min_length=1, max_length=limits.TASK_NAME)]
JobId = Annotated[str, Meta(max_length=4 * limits.QUEUE_NAME)]
Priority = Annotated[int, Meta(ge=-limits.PRIORITY, le=limits.PRIORITY)]
_LONGEST = limits.DELAY_YEARS * 365 * 86400
Seconds = Annotated[float, Meta(ge=0, le=_LONGEST, description="Seconds")]
Instant = Annotated[datetime, Meta(tz=True, description="With an offset: 2027-01-31T14:30:00Z")]


class Body(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """So that a misspelt field is refused, and not left out."""


class Timed(Body, kw_only=True):
    run_after: Instant | None = None
    delay: Seconds | None = None

    def when(self) -> datetime | timedelta | None:
        return instant_or_delay("run_after", self.run_after, "delay", self.delay)


class Pausing(Body):
    paused: bool


class Page(msgspec.Struct, Generic[T]):
    """The list is whole only when `next` is null. Otherwise pass that as `cursor`."""

    items: list[T]
    next: str | None


Retries = Annotated[int, Meta(ge=0, lt=2**31)]
Timeout = Annotated[float, Meta(gt=0, le=_LONGEST, description="Seconds")]


class NewBackoff(Backoff, frozen=True, forbid_unknown_fields=True):
    """Seconds before retry n: `delay * factor ** (n - 1)`, at most `limit`, plus `jitter` of it."""


def policy_of(body: Any) -> Policy:
    return Policy.checked(body.retries, body.backoff, body.timeout)


def instant_or_delay(
    name: str, instant: datetime | None, other_name: str, seconds: float | None
) -> datetime | timedelta | None:
    if instant is None:
        return None if seconds is None else timedelta(seconds=seconds)
    if seconds is not None:
        raise invalid(other_name, f"Give either {name} or {other_name}.")
    with blaming(name):
        check_run_after(instant, name)
    return instant


def check_size(size: int) -> None:
    settings = conf.settings()
    limit = max(2 * settings.max_payload, 2 * settings.max_result, limits.MIB)
    if size > limit:
        raise Refusal(413, f"A request's body can have at most {limits.describe_size(limit)}.")


def read_body(request: HttpRequest, decoder: msgspec.json.Decoder[T]) -> T:
    """Whatever its Content-Type says. No body counts as `{}`."""
    # Not `request.body`, whose limit is the project's own for forms.
    data = bytearray()
    while chunk := request.read(limits.MIB):
        data += chunk
        check_size(len(data))
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return decoder.decode(data if data and not data.isspace() else b"{}")
    except msgspec.ValidationError as error:
        raise _naming_the_field(str(error), decoder.type) from None
    except RecursionError:
        raise Refusal(400, f"The body is nested more than {limits.NESTING} levels deep.") from None
    except ValueError as error:
        raise Refusal(400, f"The body is not JSON in UTF-8: {error}.") from None


def _naming_the_field(message: str, body: Any) -> Refusal:
    problem, _, path = message.rpartition(" - at `$") if "- at `$" in message else (message, "", "")
    path = path.rstrip("`")
    if named := re.fullmatch(r"Object (missing required|contains unknown) field `(.*)`", problem):
        problem = "This field is missing"
        if named[1] == "contains unknown":
            problem = f"There is no such field. The fields are: {_choices(body, path)}"
        path += f".{named[2]}"
    elif problem.startswith("Invalid enum value"):
        problem = f"Use one of: {_choices(body, path)}"
    elif "RFC3339" in problem or "timezone component" in problem:
        problem = "Write a time with its seconds and offset, as in 2027-01-31T14:30:00Z"
    elif "matching regex" in problem:
        problem = (
            "A name has ASCII letters, digits and the marks _ . : - and starts with no . : or -"
        )
    return invalid(path.lstrip(".") or "body", f"{problem.removesuffix('.')}.")


def _choices(body: Any, path: str) -> str:
    """The names of the fields, or the values, that are taken at a path such as `.jobs[3]`."""
    found = _innermost(inspect.type_info(body))
    for name in re.findall(r"\.(\w+)", path):
        found = _innermost(_fields(found).get(name))
    choices = found.values if isinstance(found, inspect.LiteralType) else _fields(found)
    return ", ".join(map(str, choices)) or "none"


def _fields(found: object) -> dict[str, inspect.Type]:
    fields = found.fields if isinstance(found, inspect.StructType) else ()
    return {each.encode_name: each.type for each in fields}


def _innermost(found: object) -> object:
    """The object or literal within lists, mappings and unions."""
    match found:
        case inspect.StructType() | inspect.LiteralType():
            return found
        case inspect.Metadata():
            return _innermost(found.type)
        case inspect.CollectionType():
            return _innermost(found.item_type)
        case inspect.DictType():
            return _innermost(found.value_type)
        case inspect.UnionType():
            return next(filter(None, map(_innermost, found.types)), None)
    return None
