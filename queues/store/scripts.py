"""The Lua scripts: each is its constants, then its libraries in order, then its own file."""

import hashlib
import re
from functools import cache, cached_property
from pathlib import Path

from queues.core import failures, limits, names, records, strict_json, yerbie
from queues.core.figures import BUCKETS_PER_DOUBLING
from queues.core.payload import PREVIEW_MARK
from queues.store import layout

_LUA = Path(__file__).parent / "lua"
_FUNCTION = re.compile(r"^local function (?P<name>\w+)\([\w, ]*\)\n(?:(?: .*)?\n)*end\n", re.M)

# Up front, Redis refuses a script without flags when memory is full. Only adding jobs should be.
GROWS, ALWAYS, READS = "", " flags=allow-oom", " flags=no-writes"


class Script:
    def __init__(self, name: str, flags: str, *libraries: str) -> None:
        self.name = name
        self._flags = flags
        self._files = [*(f"lib/{library}" for library in ("base", *libraries)), name]

    @cached_property
    def source(self) -> bytes:
        code = "\n".join((_LUA / f"{file}.lua").read_text() for file in self._files)
        code = _without_unused_functions(code)
        # Constants are written into the code: as locals they would cost time on every call,
        # and Lua allows a function only 60 of its surroundings' locals.
        constants = self.constants()
        code = re.sub(r"\b[A-Z][A-Z_]+\b(?!')", lambda name: constants.get(name[0], name[0]), code)
        return f"#!lua{self._flags}\n{_tables(code)}{code}".encode()

    def constants(self) -> dict[str, str]:
        return _constants()

    @cached_property
    def sha(self) -> bytes:
        return hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()


def shared_script(name: str) -> str:
    """The source of one for keys of no queue, which has no libraries and runs on a full store."""
    return f"#!lua{ALWAYS}\n{(_LUA / f'{name}.lua').read_text()}"


def _without_unused_functions(code: str) -> str:
    """Redis makes each of a script's functions anew on every call, used or not."""
    code = re.sub(r"(?m)^ *--.*\n", "", code)
    # A local function can be used only further down, so one pass from the end finds them all.
    for found in reversed(list(_FUNCTION.finditer(code))):
        if not re.search(rf"\b{found['name']}\b", code[found.end() :]):
            code = code[: found.start()] + code[found.end() :]
    return code


def _literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "{" + ", ".join(map(_literal, value)) + "}"
    return "false" if value is None else strict_json.encode(value).decode()


def _tables(code: str) -> str:
    series = [*layout.QUEUE_SERIES.values(), *layout.TASK_SERIES.values(), layout.ALL_TIME_SERIES]
    definitions = {
        "STATE_CODES": f"local STATE_CODES = {_literal(layout.STATE_CODES)}\n",
        "series_list": f"local function series_list() return {_literal(series)} end\n",
    }
    return "".join(definition for name, definition in definitions.items() if name in code)


@cache
def _constants() -> dict[str, str]:
    lost = failures.LOST_ERROR
    unreadable = failures.make_error("Unreadable", "The job's record is damaged.")
    fields = {name.upper(): n for n, name in enumerate(records.Record.__struct_fields__, 1)}
    values = {
        **fields,
        "FORMAT": layout.FORMAT,
        "RUN_ORDER": layout.RUN_ORDER,
        "DUE_ORDER": layout.DUE_ORDER,
        "BY_GROUP": layout.BY_GROUP,
        "BY_KIND": layout.BY_KIND,
        "NEEDS": layout.NEEDS,
        "FOLLOWERS": layout.FOLLOWERS,
        "RATE_LOG": layout.RATE_LOG,
        "FOREVER": layout.FOREVER,
        "DEPENDANTS_FEED": layout.DEPENDANTS_FEED,
        "DUTIES": layout.DUTIES,
        "YERBIE_HOLDER": yerbie.HOLDER,
        "LOG_PAGE": layout.LOG_PAGE,
        "KEY_LENGTH": names.KEY_LENGTH,
        "TOP_PRIORITY": limits.PRIORITY,
        "ATTEMPTS_KEPT": limits.ATTEMPTS_KEPT,
        "JOB_LOG_LIMIT": limits.JOB_LOG,
        "PREVIEW_BYTE": ord(PREVIEW_MARK),
        "BUCKETS_PER_DOUBLING": BUCKETS_PER_DOUBLING,
        "LOST_ERROR": strict_json.encode(lost).decode(),
        "LOST_LINE": lost.line,
        "LOST_KIND": lost.kind,
        "LOST_FINGERPRINT": lost.fingerprint,
        "UNREADABLE": records.UNREADABLE,
        "UNREADABLE_LINE": unreadable.line,
        "UNREADABLE_FINGERPRINT": unreadable.fingerprint,
    }
    return {name: _literal(value) for name, value in values.items()}
