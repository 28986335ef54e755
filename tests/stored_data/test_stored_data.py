"""What each released format stored has to open, whole, and go on working."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest

from queues.store import layout
from tests.stored_data.site import read_everything, running
from tests.support.rest import Client
from tests.support.waiting import eventually


def as_far_as(found, expected):
    """`found` without the fields that later versions have added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: as_far_as(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(as_far_as, found, expected))
    return found


@pytest.mark.parametrize("number", range(1, layout.FORMAT + 1))
def test_stored_data_opens_whole_and_its_jobs_run(number, tmp_path):
    kept, home = Path(__file__).parent / f"format_{number}", tmp_path / ".jobsite"
    (home / "store").mkdir(parents=True)
    shutil.copy(kept / "store.aof", home / "store/appendonly.aof")
    with contextlib.closing(sqlite3.connect(home / "jobsite.sqlite3")) as database:
        database.executescript((kept / "database.sql").read_text())
    token, expected = json.loads((kept / "expected.json").read_text()).values()

    with running(tmp_path, "--no-worker") as url:
        assert as_far_as(read_everything(url, token), expected) == expected

    with running(tmp_path, "--import", "tests.support.tasks") as url, Client(url, token) as rest:
        rest.ask("POST", "/queues/other/resume")
        (failed,) = rest.read("/jobs", q="state:failure")["items"]
        rest.ask("POST", f"/jobs/{failed['id']}/retry")
        eventually(lambda: len(rest.read("/jobs", q="state:success")["items"]) == 5)
        results = [job["result"] for job in rest.read("/jobs", q="state:success")["items"]]
        assert all(each in results for each in ("dependant", "running", "large " * 500))
