"""Finds a Chromium for the browser tests. Run as a module, it gets one if there is none."""

import os
import shutil
import subprocess
import sys


def system_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def install():
    if os.geteuid() == 0 and shutil.which("apt-get"):
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        subprocess.run(["apt-get", "install", "-qqy", "chromium", "procps"], env=quiet, check=False)
    if system_chromium():
        return True
    return (
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"]).returncode == 0
    )


if __name__ == "__main__" and not system_chromium() and not install():
    print("No Chromium could be installed, so the browser tests cannot run.", file=sys.stderr)
    sys.exit(1 if os.environ.get("CI") else 0)
