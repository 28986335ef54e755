"""The peers, pinned and installed apart from the product."""

import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from benchmarks.processes import BenchmarkError

PEERS = Path(__file__).parent / "peers"
_ENVIRONMENT = PEERS / f".venv-{sysconfig.get_python_version()}"
PEER_PYTHON = _ENVIRONMENT / "bin" / "python"


def install_python_peers() -> None:
    """On the interpreter that runs Jobsite, so that neither side has a faster one."""
    _install(
        PEERS / "requirements.txt",
        _ENVIRONMENT,
        sys.version,
        [sys.executable, "-m", "venv", "--clear", str(_ENVIRONMENT)],
        [str(PEER_PYTHON), "-m", "pip", "install", "-q", "-r", "requirements.txt"],
    )


def install_node_peers() -> None:
    if not shutil.which("npm"):
        raise BenchmarkError("BullMQ needs Node and npm. Install them, or choose other --systems.")
    command = ["npm", "ci", "--silent", "--ignore-scripts"]
    _install(PEERS / "package-lock.json", PEERS / "node_modules", "", command)


def _install(pins: Path, folder: Path, runtime: str, *commands: Sequence[str]) -> None:
    stamp, wanted = folder / ".installed", runtime + pins.read_text()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {pins.name} into {folder}, once.", file=sys.stderr)
    for command in commands:
        if subprocess.run(command, cwd=PEERS, stdout=sys.stderr, check=False).returncode:
            raise BenchmarkError(f"`{' '.join(command)}` failed.")
    stamp.write_text(wanted)
