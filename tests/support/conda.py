"""Programs that the tests need and the machine lacks, from conda-forge."""

import subprocess
import sys

_INSTALL = """
import asyncio, sys, rattler

async def install(prefix, *specs):
    machine = rattler.VirtualPackage.detect()
    found = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(found, prefix, show_progress=False)

asyncio.run(install(*sys.argv[1:]))
"""


def fetch(prefix, *specs):
    """Installs into `prefix`, unless that was done before. Returns its folder of programs."""
    if not (prefix / "fetched").exists():
        subprocess.run(
            [sys.executable, "-c", _INSTALL, prefix, *specs], check=True, stdout=sys.stderr
        )
        (prefix / "fetched").touch()
    return prefix / "bin"
