"""Splitting a traceback, so that the frames of libraries can be folded away."""

import itertools
import re
from typing import Literal, NamedTuple

from queues.core.traces import is_library

# An exception group puts a margin of bars before its frames.
_FRAME = re.compile(r'([ |]*  )File "(.*)", line \d+')

Kind = Literal["own", "library", "words"]


class Stretch(NamedTuple):
    kind: Kind
    text: str
    frames: int


def stretches(traceback: str) -> list[Stretch]:
    marked: list[tuple[Kind, str, bool]] = []
    kind: Kind = "words"
    margin = ""
    for line in traceback.splitlines():
        if frame := _FRAME.match(line):
            kind, margin = "library" if is_library(frame[2]) else "own", frame[1] + " "
        elif not line.startswith(margin):
            kind = "words"
        marked.append((kind, line, bool(frame)))
    runs = ((kind, list(run)) for kind, run in itertools.groupby(marked, lambda each: each[0]))
    return [
        Stretch(kind, "\n".join(line for _, line, _ in run), sum(first for *_, first in run))
        for kind, run in runs
    ]
