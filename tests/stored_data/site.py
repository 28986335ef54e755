"""A Jobsite on kept data, and all that can be read of it from outside."""

import contextlib
import json

from tests.support.programs import ROOT, Program, environment
from tests.support.rest import Client
from tests.support.up import LINK, UP

# However old the data has become, retention leaves it alone.
_KEEP = {f"JOBSITE_KEEP_{what}": 4e9 for what in ("FINISHED", "DELETED", "OADA_CHANGES", "REPORTS")}
_PATHS = ["/queues", "/schedules", "/notifications", "/reports", "/tasks", "/failures", "/audit"]
# These depend on when one asks.
_VOLATILE = {"oldest_wait", "next_runs", "next_run", "trend", "read_at"}


@contextlib.contextmanager
def running(folder, *arguments):
    """`jobsite up` on the data in `folder`/.jobsite."""
    env = environment(PYTHONPATH=ROOT, **_KEEP)
    with contextlib.closing(Program(*UP, *arguments, cwd=folder, env=env)) as up:
        yield up.expect(LINK, timeout=90)[1]
        up.stop()


def read_everything(url, token):
    with Client(url, token) as rest:
        found = {path: _steady(rest.read(path)) for path in _PATHS}
        # Reading is audited too.
        found["/audit"] = [each for each in found["/audit"]["items"] if each["verb"] != "export"]
        for search in ("", "state:deleted"):
            lines = rest.get("/jobs/export", params={"format": "backup", "q": search}).text
            found[f"jobs {search}"] = list(map(json.loads, lines.splitlines()))
        found["document"] = rest.get(f"{url}/resources/kept").json()
        found["metrics"] = [
            each for each in rest.get(f"{url}/metrics").text.splitlines() if "_count" in each
        ]
    return found


def _steady(value):
    if isinstance(value, dict):
        return {key: _steady(item) for key, item in value.items() if key not in _VOLATILE}
    return list(map(_steady, value)) if isinstance(value, list) else value
