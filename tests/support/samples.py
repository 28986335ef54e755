"""Running a page's shell samples as they stand in it."""

import os
import re
import sys
from pathlib import Path

from django.db import connection
from msgspec.structs import replace

from queues import enqueue_many
from tests.support.programs import ROOT


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def shell_environment():
    """It has the `jobsite` command, on the test's store and database."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    database = connection.settings_dict["NAME"]
    return {
        **os.environ,
        "PATH": path,
        "PYTHONPATH": str(ROOT),
        "TEST_DATABASE": database,
        "no_proxy": "*",
    }


def pointed_at(sample, address, ours):
    """The one change to a sample: it calls the test's own server."""
    assert address in sample
    return sample.replace(address, ours)


def enqueue_as(job_id, task, *args, **kwargs):
    queue, key = job_id.split(".")
    return enqueue_many([replace(task.using(queue_name=queue).prepare(*args, **kwargs), key=key)])[
        0
    ]
