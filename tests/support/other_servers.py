"""Runs a command with the tests on other servers: Valkey in cluster mode, and PostgreSQL.

python -m tests.support.other_servers make test
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from queues.store.conda import fetch
from tests.support.waiting import free_port


@contextlib.contextmanager
def postgresql(folder):
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = installed[-1].parent if installed else fetch("postgresql", folder / "postgresql")
    (data := folder / "data").mkdir()
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(data, user)

    def call(program, *arguments):
        command = [programs / program, "-D", data, *arguments]
        subprocess.run(command, check=True, user=user, cwd=data, stdout=subprocess.DEVNULL)

    port = free_port()
    call(
        "initdb", "--username=jobsite", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"
    )
    options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
    call("pg_ctl", "start", "--log", data / "log", "--options", options)
    try:
        yield f"postgres://jobsite@127.0.0.1:{port}/postgres"
    finally:
        call("pg_ctl", "stop", "--mode=immediate")


def main():
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        # Only the server goes on the PATH, and not the programs that came with it.
        (first_on_path := folder / "bin").mkdir()
        valkey = fetch("valkey-server >=8", folder / "valkey") / "valkey-server"
        (first_on_path / valkey.name).symlink_to(valkey)
        with postgresql(folder) as url:
            path = f"{first_on_path}{os.pathsep}{os.environ['PATH']}"
            env = {**os.environ, "PATH": path, "TEST_POSTGRESQL": url, "TEST_CLUSTER": "1"}
            return subprocess.run(sys.argv[1:], env=env, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
