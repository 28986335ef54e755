"""Tracebacks as text, and the place in the user's code that they point to."""

import functools
import os
import sysconfig
import traceback
from pathlib import Path
from types import CodeType, TracebackType
from typing import Any

_OWN_CODE = str(Path(__file__).parent.parent) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_STACKS_KEPT = 200


def is_library(filename: str) -> bool:
    """Whether a traceback's frame is in code that the user did not write."""
    return (
        filename.startswith((_OWN_CODE, _STANDARD_LIBRARY, "<frozen"))
        or "/site-packages/" in filename
        or "/dist-packages/" in filename
    )


def trace_of(exception: BaseException) -> tuple[str, str, str]:
    """Where it was raised, that place in words which survive a deploy, and the traceback."""
    start = exception.__traceback__
    while start and start.tb_frame.f_code.co_filename.startswith(_OWN_CODE):
        start = start.tb_next
    report = traceback.TracebackException(type(exception), exception, start, limit=0, compact=True)
    unfilled: list[tuple[Any, Any]] = [(report, exception)]
    while unfilled:
        part, raised = unfilled.pop()
        part.stack = _stack_from(start if part is report else raised.__traceback__)
        linked = [(part.__cause__, raised.__cause__), (part.__context__, raised.__context__)]
        unfilled += [pair for pair in linked if pair[0]]
        if part.exceptions:
            unfilled += zip(part.exceptions, raised.exceptions, strict=True)
    return *_stack_from(start).blame, "".join(report.format())


class _Stack(traceback.StackSummary):
    """Jobs that fail tend to do so in the same place, and its text takes long to make."""

    @functools.cached_property
    def _text(self) -> list[str]:
        return ["".join(super().format())]

    def format(self, **_: object) -> list[str]:
        return self._text

    @functools.cached_property
    def blame(self) -> tuple[str, str]:
        if not self:
            return "", ""
        # A task that is itself installed as a package has only library frames: blame its own file.
        own = [each for each in self if not is_library(each.filename)]
        frame = (own or [each for each in self if each.filename == self[0].filename])[-1]
        file = os.path.basename(frame.filename)
        return f"{file}:{frame.lineno} in {frame.name}", f"{file} {frame.name} {frame.line}"


_stacks: dict[tuple[tuple[str, CodeType, int], ...], _Stack] = {}


def _stack_from(start: TracebackType | None) -> _Stack:
    steps, step = [], start
    while step:
        # Equal code in two files compares as equal.
        code = step.tb_frame.f_code
        steps.append((code.co_filename, code, step.tb_lasti))
        step = step.tb_next
    stack = _stacks.get(place := tuple(steps))
    if stack is None:
        if len(_stacks) >= _STACKS_KEPT:
            _stacks.clear()
        stack = _stacks[place] = _Stack(traceback.extract_tb(start))
    return stack
