"""Finds a Chromium for the browser tests. Run as a module, it gets one if there is none."""

import os
import shutil
import subprocess
import sys

# Playwright's own Node needs the second.
PACKAGES = ["chromium", "libatomic1"]
ADVICE = f"Install Chromium, on Debian with `sudo apt-get install {' '.join(PACKAGES)}`."


def system_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def install():
    if os.geteuid() == 0 and shutil.which("apt-get"):
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        subprocess.run(["apt-get", "install", "-qqy", *PACKAGES], env=quiet, check=False)
    if system_chromium():
        return True
    return (
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"]).returncode == 0
    )


if __name__ == "__main__" and not system_chromium() and not install():
    print(f"No browser could be fetched, so its tests will be skipped. {ADVICE}", file=sys.stderr)
    sys.exit(1 if os.environ.get("CI") else 0)
