"""Output for people and for scripts. Whatever a job contains is shown as plain text."""

import contextlib
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TextIO

import msgspec
from django.core.management.base import CommandError
from django.utils import timezone

from queues.core import strict_json

if TYPE_CHECKING:
    from rich.console import Console

# Exit codes. argparse also exits with 2.
NOT_DONE, BAD_INPUT, UNREACHABLE, INTERRUPTED = 1, 2, 3, 130

STYLES = {
    "scheduled": "magenta",
    "queued": "cyan",
    "running": "blue",
    "success": "green",
    "failure": "red",
    "lost": "red",
    "error": "red",
    "warning": "yellow",
    "silent": "red",
    "cancelled": "dim",
    "deleted": "dim",
}
# Control characters but tab and line feed, and those that turn the direction of text.
_STEERING = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Styled(NamedTuple):
    text: str
    style: str = ""


Rows = Iterable[Sequence[object]]


def local_time(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"


def coloured(word: str) -> Styled:
    """A state, an outcome or a level."""
    return Styled(word, STYLES.get(word, ""))


def harmless(text: str) -> str:
    """The escapes are JSON's, so JSON keeps its meaning."""
    return _STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _styled(part: object, *, one_line: bool = False) -> Styled:
    text, style = part if isinstance(part, Styled) else (str(part), "")
    return Styled(harmless(" ".join(text.split()) if one_line else text), style)


@contextlib.contextmanager
def noting_ctrl_c() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, and only a second raises KeyboardInterrupt.

    That exception can cut a step in half, and Python drops it if it comes during a finalizer.
    """
    pressed = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield pressed
        return

    def note(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pressed.set()

    signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


class Terminal:
    @classmethod
    def of_command(cls, options: Mapping[str, Any]) -> Self:
        out, err = options.get("stdout") or sys.stdout, options.get("stderr") or sys.stderr
        return cls(out, err, as_json=options["json"])

    def __init__(self, out: TextIO, err: TextIO, *, as_json: bool) -> None:
        self.out, self._err, self.as_json = out, err, as_json

    @cached_property
    def _screen(self) -> "Console | None":
        if not self.out.isatty():
            return None
        # Imported late: scripts need none of it, and it takes a while.
        from rich.console import Console

        return Console(file=self.out)

    def write(self, data: bytes) -> None:
        if self.out.isatty():
            self.out.write(harmless(data.decode().replace("\r\n", "\n")))
        elif hasattr(self.out, "buffer"):
            self.out.buffer.write(data)
        else:
            self.out.write(data.decode())
        self.out.flush()

    def json(self, value: Any, *, one_line: bool = False) -> None:
        encoded = strict_json.encode(value)
        if self.out.isatty() and not one_line:
            encoded = msgspec.json.format(encoded)
        self.write(encoded + b"\n")

    def answer(self, for_scripts: Any, for_people: str) -> None:
        if self.as_json:
            self.json(for_scripts)
        else:
            self._print(harmless(for_people))

    def remark(self, text: str) -> None:
        """Beside the answer, so that it stays out of pipes."""
        print(harmless(text), file=self._err, flush=True)

    def line(self, *parts: str | Styled) -> None:
        self._print("".join(self._paint(*_styled(part)) for part in parts))

    def items(
        self, items: Sequence[object], if_none: str, headings: Sequence[str], rows: Rows, **how: Any
    ) -> None:
        """A whole list: its `items` for scripts, and a table of its `rows` for people."""
        if self.as_json:
            self.json({"items": items, "next": None})
        elif items:
            self.table(headings, rows, **how)
        else:
            self.remark(if_none)

    def table(
        self,
        headings: Sequence[str],
        rows: Rows,
        *,
        numbers: Sequence[str] = (),
        elastic: Sequence[str] = (),
    ) -> None:
        """Columns under `numbers` align right. Only `elastic` ones are cut to fit the screen."""
        from rich.cells import cell_len, set_cell_size

        def fitted(heading: str, cell: Styled, width: int) -> str:
            text, room = cell.text, width - cell_len(cell.text)
            if room < 0:
                text = set_cell_size(text, width - 1) + "…"
            text = self._paint(text, cell.style)
            return " " * room + text if heading in numbers else text + " " * room

        lines = [[Styled(each, "bold") for each in headings]]
        lines += ([_styled(cell, one_line=True) for cell in row] for row in rows)
        widths = [
            max(cell_len(each.text) for each in column) for column in zip(*lines, strict=True)
        ]
        stretchy = [n for n, heading in enumerate(headings) if heading in elastic]
        # Nothing is cut to fit a pipe.
        if stretchy and self._screen:
            for _ in range(sum(widths) + 2 * (len(widths) - 1) - self._screen.width):
                widest = max(stretchy, key=widths.__getitem__)
                widths[widest] = max(widths[widest] - 1, 12)
        joined = ("  ".join(map(fitted, headings, line, widths)).rstrip() for line in lines)
        self._print("\n".join(joined))

    def _paint(self, text: str, style: str) -> str:
        screen = self._screen
        if style and screen and screen.color_system and not screen.no_color:
            return screen.get_style(style).render(text)
        return text

    def _print(self, text: str) -> None:
        print(text, file=self.out, flush=True)

    @contextlib.contextmanager
    def progress(self, what: str, total: int | None) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with each further amount done. The bar goes away at the end."""
        if not self._err.isatty():
            yield lambda amount: None
            return
        from rich.console import Console
        from rich.progress import Progress

        console = Console(file=self._err)
        with Progress(console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(what, total=total)
            yield lambda amount: bar.advance(task, amount)

    def confirm(self, question: str) -> None:
        if not sys.stdin.isatty():
            problem = f"{question} There is no terminal to ask on: add --yes."
            raise CommandError(harmless(problem), returncode=BAD_INPUT)
        print(harmless(question), "[y/N] ", end="", file=self._err, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise CommandError("Nothing was changed.", returncode=NOT_DONE)
