"""Fetching a program from conda-forge, for a machine that lacks it. That takes no root."""

import asyncio
import fcntl
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from queues.core.errors import ConfigurationError


def fetch(package: str, folder: Path) -> Path:
    """Installs into `folder`, unless that was done before. Returns its folder of programs."""
    if not (folder / "done").exists():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            lock = os.open(folder.parent, os.O_RDONLY)
            try:
                # The processes of a parallel test run all come here at once.
                fcntl.flock(lock, fcntl.LOCK_EX)
                _install_once(package, folder)
            finally:
                os.close(lock)
        except OSError as error:
            raise ConfigurationError(f"Fetching {package} failed: {error}") from None
    return folder / "bin"


def _install_once(package: str, folder: Path) -> None:
    if (folder / "done").exists():
        return
    if not importlib.util.find_spec("rattler"):
        raise ConfigurationError(
            f"Jobsite can fetch {package} after `pip install py-rattler` (the `embedded` extra)."
        )
    print(f"Fetching {package} from conda-forge into {folder}, once.", file=sys.stderr)
    # What an interrupted fetch has left.
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        # In a process of its own, which takes the installer's threads with it.
        command = [sys.executable, "-m", __name__, package, str(folder), scratch]
        installer = subprocess.run(command, capture_output=True, text=True, check=False)
    if not (folder / "done").exists():
        reason = installer.stderr.strip().rpartition("\n")[2]
        raise ConfigurationError(f"Fetching {package} failed: {reason}")


async def _install(package: str, folder: Path, scratch: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, folder, cache_dir=scratch / "packages", show_progress=False)
    (folder / "done").touch()


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
