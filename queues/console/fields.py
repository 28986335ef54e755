"""Reading what people type into forms: arguments, priorities and times."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from queues.console.pages import Visit
from queues.core.errors import InvalidInput
from queues.core.options import TaskSpec
from queues.core.payload import Payload

# Holds the positional arguments that have no name. No parameter can be called this.
UNNAMED = "*args"


def as_document(payload: Payload) -> dict[str, Any]:
    """A payload as one object, by the names of its arguments."""
    document = dict(zip(payload.names, payload.args, strict=False))
    if unnamed := payload.args[len(payload.names) :]:
        document[UNNAMED] = unnamed
    # A keyword may have the name of a positional-only parameter.
    return document | {f"**{k}" if k in document else k: v for k, v in payload.kwargs.items()}


def as_json(arguments: dict[str, Any]) -> str:
    return json.dumps(arguments, indent=2, ensure_ascii=False)


def positional_names(spec: TaskSpec) -> list[str]:
    return [each.name for each in spec.parameters if each.kind.startswith("POSITIONAL")]


def read_arguments(text: str, positional: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
    """The reverse of `as_document`. A list is taken as positional arguments."""
    document = _parse(text.lstrip("\ufeff").replace("\r\n", "\n").rstrip() or "{}")
    if isinstance(document, list):
        return document, {}
    if not isinstance(document, dict) or not isinstance(document.get(UNNAMED, []), list):
        raise InvalidInput('Give the arguments as one object, such as {"user_id": 42}.')
    args = []
    for name in positional:
        if name not in document:
            if document.get(UNNAMED):
                raise InvalidInput(f"{UNNAMED} come after {name}, which is missing.")
            break
        args.append(document.pop(name))
    args += document.pop(UNNAMED, [])
    unmarked = {f"**{name}": name for name in positional}
    return args, {unmarked.get(name) or name: value for name, value in document.items()}


def _parse(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" starting at").removesuffix(" at")
        raise InvalidInput(f"Line {error.lineno}, column {error.colno}: {problem}.") from None
    except InvalidInput:
        raise
    except (RecursionError, ValueError):
        raise InvalidInput("The JSON is nested too deeply, or a number is too long.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise InvalidInput(f"{name!r:.80} is given twice.")
        found[name] = value
    return found


def read_priority(visit: Visit) -> int | None:
    try:
        return int(visit.text("priority")) if visit.text("priority") else None
    except ValueError:
        raise InvalidInput("The priority must be a whole number.") from None


def read_when(visit: Visit) -> datetime | timedelta | None:
    """From parts/when.html: seconds from now, or a time in the viewer's zone."""
    if visit.text("when") != "at":
        seconds = visit.number("when")
        return timedelta(seconds=min(seconds, 10**10)) if seconds else None
    try:
        moment = datetime.fromisoformat(visit.text("at"))
    except ValueError:
        raise InvalidInput("Choose a date and a time.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=visit.zone)
