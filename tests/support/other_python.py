"""Prints a Python that gets the other Django than this one does: 5.2 on 3.11, else 6.x.

It is taken from PATH or pyenv, or else fetched from conda-forge into .venv-python.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from queues.store.conda import fetch

VERSIONS = ["3.11"] if sys.version_info >= (3, 12) else ["3.12", "3.13", "3.14"]
FETCHED = Path(".venv-python").absolute()


def candidates(version: str) -> list[Path]:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    on_path = shutil.which(f"python{version}")
    return [
        *([Path(on_path)] if on_path else []),
        *pyenv.glob(f"versions/{version}.*/bin/python"),
    ]


def works(python: Path) -> bool:
    """A pyenv shim may be there without its version being selected."""
    command = [str(python), "-c", "import ensurepip, sqlite3, ssl"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


if __name__ == "__main__":
    found = (python for version in VERSIONS for python in candidates(version) if works(python))
    print(next(found, None) or fetch(f"python {VERSIONS[0]}.*", FETCHED) / "python")
