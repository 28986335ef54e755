import io
import json
from typing import NamedTuple

import pytest
from django.core.management import CommandError, call_command


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def jobs(store, transactional_db):
    """Runs `jobs ...` in this process."""

    def jobs(*arguments):
        out, err, code = io.StringIO(), io.StringIO(), 0
        try:
            call_command("jobs", *map(str, arguments), stdout=out, stderr=err)
        except CommandError as error:
            code = error.returncode
            err.write(str(error))
        return Outcome(code, out.getvalue(), err.getvalue())

    return jobs
