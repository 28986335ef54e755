import re
import shutil
import subprocess

import pytest

from tests.support.samples import blocks, pointed_at, shell_environment


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_pages_calls_get_the_answers_that_it_shows(port):
    (session,) = blocks("yerbie.md", "console")
    calls = re.findall(r"^\$ (.*)\n(.*)", session, re.MULTILINE)
    assert len(calls) == 3
    for call, shown in calls:
        command = pointed_at(call, "localhost:5865", f"localhost:{port.port}")
        answer = subprocess.check_output(
            ["bash", "-c", command], env=shell_environment(), text=True
        )
        assert answer == shown
