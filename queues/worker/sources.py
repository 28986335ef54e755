"""The project's own files that `--reload` watches."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path


def watched(awaited: Iterable[Path]) -> dict[str, int]:
    """Each with the time of its change: what is imported, and the `awaited`, which may not exist.

    Only files below the current directory count, and no libraries.
    """
    imported = (
        Path(file)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in ("queues", "jobsite")
        and isinstance(file := getattr(module, "__file__", None), str)
    )
    return {
        str(path): _changed_at(str(path))
        for path in (*imported, *awaited)
        if path.is_relative_to(Path.cwd())
        and "site-packages" not in path.parts
        and not path.is_relative_to(Path(os.__file__).parent)
    }


def first_changed(sources: dict[str, int]) -> str | None:
    changed = (path for path, then in sources.items() if _changed_at(path) != then)
    return next(map(os.path.relpath, changed), None)


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0
