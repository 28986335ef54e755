"""Node for the OADA tests. Run as a module, it gets Node if there is none, and the npm packages."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from queues.store.conda import fetch

PROGRAMS = Path(__file__).parents[1] / "oada" / "node"
_FETCHED = Path(sys.prefix) / "conda" / "node"
_INSTALLED_LOCK = PROGRAMS / "node_modules" / ".installed-lock.json"


def search_path():
    return f"{os.environ['PATH']}{os.pathsep}{_FETCHED / 'bin'}"


def _find(program):
    return shutil.which(program, path=search_path())


def _has_packages():
    lock = (PROGRAMS / "package-lock.json").read_bytes()
    return _INSTALLED_LOCK.exists() and _INSTALLED_LOCK.read_bytes() == lock


def set_up():
    """Returns the path of `node`."""
    if not (_find("node") and _find("npm")):
        fetch("nodejs >=20,<23", _FETCHED)
    if not _has_packages():
        command = [_find("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
        subprocess.run(command, cwd=PROGRAMS, env={**os.environ, "PATH": search_path()}, check=True)
        shutil.copy(PROGRAMS / "package-lock.json", _INSTALLED_LOCK)
    return _find("node")


def node_or_skip():
    import pytest

    try:
        return set_up()
    except Exception as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Node is not to be had: {error}")


if __name__ == "__main__":
    try:
        set_up()
    except Exception as error:
        print(f"The OADA tests that need Node cannot run: {error}", file=sys.stderr)
        sys.exit(1 if os.environ.get("CI") else 0)
